"""Records what plain Python does with a few integers, to repeat it for others at little cost.

Arithmetic on a traced integer is noted. So is every comparison, and every use that needs its value,
as a *guard*. For inputs that pass the guards, the code would take the same course. An input
may also be bytes, which only `integer_at` reads.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

_Operator = Callable[[Any, Any], int]


class Trace:
    def __init__(self, inputs: Sequence[int | bytes]) -> None:
        self._values: list[Any] = list(inputs)
        self._constants: dict[int, int] = {}
        self._nodes: dict[tuple[_Operator, int, int], int] = {}
        self._guards: set[int] = set()
        self.inputs: list[Any] = [_Traced(self, node) for node in range(len(inputs))]

    def replayer(
        self, outputs: Sequence[int]
    ) -> Callable[[Sequence[int | bytes]], list[int] | None]:
        """Gives a function from other inputs to their `outputs`, or to None if a guard fails."""
        results, recorded = list(map(self._node, outputs)), list(self._values)
        needed, steps = {*results, *self._guards}, []
        for (apply, left, right), node in reversed(self._nodes.items()):
            if node in needed:
                needed |= {left, right}
                steps.append((node, apply, left, right))
        steps.reverse()
        guards = [(node, recorded[node]) for node in self._guards]

        def replay(inputs: Sequence[int | bytes]) -> list[int] | None:
            values: list[Any] = [*inputs, *recorded[len(inputs) :]]
            try:
                for node, apply, left, right in steps:
                    values[node] = apply(values[left], values[right])
            except ZeroDivisionError:
                return None
            holds = all(values[node] == value for node, value in guards)
            return [values[node] for node in results] if holds else None

        return replay

    def _node(self, number: "int | _Traced") -> int:
        if isinstance(number, _Traced):
            return number.node
        if number not in self._constants:
            self._constants[number] = len(self._values)
            self._values.append(number)
        return self._constants[number]

    def _applied(
        self, apply: _Operator, left: "int | _Traced", right: "int | _Traced"
    ) -> "_Traced":
        if (key := (apply, self._node(left), self._node(right))) not in self._nodes:
            self._values.append(apply(self._values[key[1]], self._values[key[2]]))
            self._nodes[key] = len(self._values) - 1
        return _Traced(self, self._nodes[key])

    def _guarded(self, node: int) -> int:
        self._guards.add(node)
        value: int = self._values[node]
        return value


def value_of(number: int) -> int:
    """Gives the value in the recorded run, without a guard."""
    return int(number.trace._values[number.node]) if isinstance(number, _Traced) else number


def is_traced(number: int) -> bool:
    return isinstance(number, _Traced)


def smaller(left: int, right: int) -> int:
    """Unlike `min`, it needs no guard."""
    return _unguarded(min, left, right)


def larger(left: int, right: int) -> int:
    return _unguarded(max, left, right)


def integer_at(content: bytes, start: int, size: int) -> int:
    """Reads a signed, little-endian integer of `size` bytes."""
    return _unguarded(_reader(size), content, start)


@cache
def _reader(size: int) -> _Operator:
    return lambda content, at: int.from_bytes(content[at : at + size], "little", signed=True)


def _unguarded(apply: _Operator, left: Any, right: Any) -> int:
    for operand in (left, right):
        if isinstance(operand, _Traced):
            return cast(int, operand.trace._applied(apply, left, right))
    return apply(left, right)


def _arithmetic(apply: _Operator, *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: "_Traced", other: "int | _Traced") -> object:
        return self.trace._applied(apply, *((other, self) if is_reflected else (self, other)))

    return method


def _comparison(apply: _Operator) -> Callable[..., Any]:
    def method(self: "_Traced", other: object) -> object:
        if not isinstance(other, int | _Traced):
            return NotImplemented
        return self.trace._guarded(self.trace._applied(apply, self, other).node)

    return method


class _Traced:
    """It is no subclass of `int`, so nothing can read its value without a guard."""

    __slots__ = ("node", "trace")

    def __init__(self, trace: Trace, node: int) -> None:
        self.trace, self.node = trace, node

    __add__ = __radd__ = _arithmetic(operator.add)
    __and__ = __rand__ = _arithmetic(operator.and_)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(operator.sub, is_reflected=True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, is_reflected=True)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(operator.mod, is_reflected=True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __mul__(self, other: "int | _Traced") -> object:
        is_zero = isinstance(other, int) and not other
        return 0 if is_zero else self.trace._applied(operator.mul, self, other)

    __rmul__ = __mul__

    def __divmod__(self, other: int) -> object:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> object:
        return other // self, other % self

    def __neg__(self) -> object:
        return 0 - self

    def __abs__(self) -> object:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return self.trace._guarded(self.node)

    def __hash__(self) -> int:
        return hash(self.__index__())

    def __repr__(self) -> str:
        return repr(self.__index__())

    def __format__(self, specification: str) -> str:
        return format(self.__index__(), specification)
