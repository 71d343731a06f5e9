"""Reads how each weight of a matrix is computed, back to the tensors that the model stores.

A `Tracer` needs strided views. Unpacking also stacks, interleaves, repeats and cuts off padding,
so this follows the indices themselves, which it can as all the sizes are static.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.reading.constants import stored_elements
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    integer_width,
    is_encoded,
    is_tensor,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import RESHAPES, SLICE, splat_value
from amdaie_flow.frontend.recognize.quantized.arithmetic import compute, converted, width_of
from amdaie_flow.frontend.recognize.quantized.index import (
    Entangled,
    Index,
    Strides,
    apply_affine,
    ravel,
)

READ, SELECT = "read", "arith.select"
GROUP_MULTIPLE = 32

_MAX_TENSORS = 200
_MAX_DEPTH = 64
_MAX_TABLE = 1 << 18
"""This bounds the constants that are read, and the combinations that are tried for one op."""


class Home(NamedTuple):
    """Says where the elements are in memory, if the host computes this tensor or scalar."""

    root: ir.Value
    position: Index


@dataclass(frozen=True, eq=False)
class Element:
    """Stands for one scalar for each weight."""

    type: str
    name: str = READ
    operands: tuple[Element, ...] = ()
    predicate: int | None = None
    known: np.ndarray | None = None
    """These are its values as one column or one row, if the module alone gives them."""
    homes: tuple[Home, ...] = ()
    """The first is the tensor that computes or stores it, and the others rearrange that."""

    def computed(self, operands: Sequence[np.ndarray]) -> np.ndarray | None:
        return compute(self.name, self.predicate, (self.operands[0].type, self.type), operands)

    @property
    def constant(self) -> float | None:
        is_uniform = self.known is not None and (self.known == self.known.flat[0]).all()
        return self.known.item(0) if self.known is not None and is_uniform else None

    @cached_property
    def grouped(self) -> tuple[ir.Value, Strides] | None:
        """Gives a tensor with an element for each output or for all, and for each group or all."""
        for root, position in self.homes:
            strides = position.strides
            if strides and strides.repeats[0] <= 1 and strides.repeats[1] % GROUP_MULTIPLE == 0:
                return root, strides
        return None

    @cached_property
    def is_parameter(self) -> bool:
        """Tells whether it is the same for all the weights of a group along K."""
        if self.grouped or self.constant is not None:
            return True
        return bool(self.operands) and all(each.is_parameter for each in self.operands)

    @cached_property
    def possible(self) -> np.ndarray | None:
        """Lists in order every value that it may have, and perhaps more. None stands for any."""
        values = self._tabulated[1]
        return None if values is None else np.unique(values)

    @cached_property
    def _tabulated(self) -> tuple[Element, np.ndarray | None]:
        """Gives an element that alone decides this one, and this one's value for each of its own.

        Operands that follow from one element are not independent. `q - 16 if q > 7 else q` has
        only as many values as `q` has.
        """
        tables = [each._tabulated for each in self.operands]
        sources = {source for source, _ in tables if source.constant is None}
        columns = [values for _, values in tables if values is not None]
        is_decided = self.known is None and len(sources) == 1 and len(columns) == len(tables)
        if is_decided and (results := self.computed(columns)) is not None:
            return sources.pop(), results
        return self, self._of_independent_operands()

    def _of_independent_operands(self) -> np.ndarray | None:
        if self.known is not None:
            return np.unique(self.known)
        sets = [each.possible for each in self.operands]
        small = [each for each in sets if each is not None]
        if self.name == SELECT and sets[1] is not None and sets[2] is not None:
            return np.union1d(sets[1], sets[2])
        is_small = sets and len(small) == len(sets) and math.prod(map(len, small)) <= _MAX_TABLE
        if is_small and (results := self.computed(np.ix_(*small))) is not None:
            return np.unique(results)
        if self.name == "arith.andi" and small and 0 <= small[0][0] <= small[0][-1] < 256:
            return np.arange(small[0][-1] + 1)
        divisors = sets[1] if self.name in ("arith.remsi", "arith.remui") else None
        if divisors is not None and 0 < divisors[0] <= divisors[-1] <= 256:
            return np.arange(1 - divisors[-1] if self.name == "arith.remsi" else 0, divisors[-1])
        width = width_of(self.type) or 64
        return np.arange(-(2 ** (width - 1)), 2 ** (width - 1)) if width <= 8 else None


def known(numbers: np.ndarray | float, type_name: str) -> Element:
    return Element(type_name, "known", known=converted(np.atleast_2d(numbers), type_name))


def apply(name: str, type_name: str, *operands: Element, predicate: int | None = None) -> Element:
    element = Element(type_name, name, operands, predicate)
    values = [each.known for each in operands if each.known is not None]
    if len(values) < len(operands) or min(np.broadcast_shapes(*(x.shape for x in values))) > 1:
        return element
    return replace(element, known=element.computed(values))


class Reader:
    """Reads the elements of one matrix. Whatever it cannot look through is a `READ`."""

    def __init__(self) -> None:
        self._found: dict[Hashable, Element] = {}
        self._depth = 0

    def at(self, root: ir.Value, position: Index) -> Element:
        if (key := (root, position.key)) not in self._found:
            element = None
            self._depth += 1
            if len(self._found) < _MAX_TENSORS and self._depth < _MAX_DEPTH:
                with suppress(Entangled):
                    element = self._through(root, position)
            self._depth -= 1
            element = element or Element(element_type(root), known=_stored(root, position))
            self._found[key] = replace(element, homes=(*element.homes, Home(root, position)))
        return self._found[key]

    def _through(self, value: ir.Value, position: Index) -> Element | None:
        op = producer(value)
        if op is None or not all(map(_is_static, (*op.operands, value))):
            return _nibble_of_own_bytes(value, position)
        sources = list(op.operands)
        if op.name in RESHAPES:
            return self.at(sources[0], position)
        if op.name.endswith(".bitcast") and is_tensor(value):
            return self._bitcast(sources[0], element_type(value), position)
        if op.name == "tensor.empty":
            return known(0, element_type(value))
        if op.name == "arith.constant" and (number := splat_value(value)) is not None:
            return known(number, element_type(value))
        if not is_tensor(value):
            return self._scalar(
                op, [self.at(each, position) for each in sources if _is_scalar(each)]
            )
        if op.name == "tensor.concat":
            return self._concat(op, position.unravel(value.type.shape))
        if op.name == SLICE and len(sources) == 1:
            return self._slice(op, position)
        if op.name == "tensor.insert_slice" and len(sources) == 2:
            return self._insertion(op, position)
        if (structured := Structured.of(op)) is not None and not structured.reduction_loops:
            return self._mapped(structured, value.result_number, position)
        return _nibble_of_own_bytes(value, position)

    def _bitcast(self, source: ir.Value, type_name: str, position: Index) -> Element | None:
        if element_type(source) == type_name:
            return self.at(source, position)
        if (element_type(source), type_name) != ("i8", "i4"):
            return None
        byte, half = divmod(position, 2)
        return _nibble(self.at(source, byte), half)

    def _concat(self, op: ir.Operation, indices: list[Index]) -> Element:
        axis, element = op.attributes["dim"].value, None
        along = indices[axis].numbers
        starts = accumulate((each.type.shape[axis] for each in op.operands), initial=0)
        for part, start in zip(op.operands, starts, strict=False):
            shape = part.type.shape
            if (inside := (along >= start) & (along < start + shape[axis])).any():
                indices[axis] = Index.listed((along - start).clip(0, shape[axis] - 1))
                element = _choice(inside, self.at(part, ravel(indices, shape)), element)
        assert element is not None
        return element

    def _slice(self, op: ir.Operation, position: Index) -> Element:
        starts, sizes, strides = _window(op)
        triples = zip(position.unravel(sizes), starts, strides, strict=True)
        indices = [index * stride + Index.of(start) for index, start, stride in triples]
        return self.at(op.operands[0], ravel(indices, op.operands[0].type.shape))

    def _insertion(self, op: ir.Operation, position: Index) -> Element:
        part, target = op.operands
        (starts, sizes, strides), inside = _window(op), np.ones((1, 1), bool)
        indices = position.unravel(target.type.shape)
        for axis, (start, size, stride) in enumerate(zip(starts, sizes, strides, strict=True)):
            if (start, size, stride) != (0, target.type.shape[axis], 1):
                along = indices[axis].numbers
                steps = along // stride - start // stride
                inside = inside & (steps >= 0) & (steps < size) & ((along - start) % stride == 0)
                indices[axis] = Index.listed(steps.clip(0, size - 1))
                if min(inside.shape) > 1:
                    raise Entangled
        return _choice(inside, self.at(part, ravel(indices, sizes)), self.at(target, position))

    def _mapped(self, op: Structured, result: int, position: Index) -> Element | None:
        output = op.input_count + result
        if (order := op.loops[output]) is None or len(set(order) - {None}) < op.loop_count:
            return None
        indices = dict(zip(order, position.unravel(op.operands[output].type.shape), strict=True))
        loops = [indices[loop] for loop in range(op.loop_count)]
        inner: dict[ir.Value, Element] = {}

        def element(value: ir.Value) -> Element:
            if value in inner:
                return inner[value]
            if (place := op.operand_behind(value)) is None:
                return self.at(value, Index.of(0))
            where = [apply_affine(each, loops) for each in op.maps[place].results]
            return self.at(op.operands[place], ravel(where, _shape(op.operands[place])))

        for scalar in op.ops_behind(op.yielded[result]):
            if scalar.name == "linalg.index":
                found: Element | None = known(
                    loops[scalar.attributes["dim"].value].numbers, "index"
                )
            elif scalar.name == "arith.constant":
                found = element(scalar.result)
            else:
                found = self._scalar(
                    scalar, list(map(element, filter(_is_scalar, scalar.operands)))
                )
            if found is None:
                return None
            inner[scalar.result] = found
        return element(op.yielded[result])

    def _scalar(self, op: ir.Operation, operands: Sequence[Element]) -> Element | None:
        if op.name in ("tensor.extract", "affine.apply"):
            if any(each.known is None for each in operands):
                return None
            indices = [Index.listed(each.known) for each in operands if each.known is not None]
            if op.name == "affine.apply":
                return known(
                    apply_affine(op.attributes["map"].value.results[0], indices).numbers, "index"
                )
            shape = _shape(op.operands[0])
            if not all(
                0 <= x.numbers.min() <= x.numbers.max() < n
                for x, n in zip(indices, shape, strict=True)
            ):
                return None
            return self.at(op.operands[0], ravel(indices, shape))
        if not op.name.startswith(("arith.", "math.")) or len(op.results) != 1 or not operands:
            return None
        if "roundingmode" in op.attributes:
            return None
        predicate = op.attributes["predicate"].value if "predicate" in op.attributes else None
        return apply(op.name, str(op.result.type), *operands, predicate=predicate)


def leaves(element: Element) -> Iterator[Element]:
    """Gives what it is computed from: the reads, and whatever is known."""
    pending, seen = [element], {element}
    while pending:
        if (last := pending.pop()).known is not None or not last.operands:
            yield last
        else:
            pending += (each for each in last.operands if each not in seen)
            seen.update(last.operands)


def _choice(condition: np.ndarray, chosen: Element, other: Element | None) -> Element:
    if other is None or condition.all():
        return chosen
    return (
        apply(SELECT, chosen.type, known(condition, "i1"), chosen, other)
        if condition.any()
        else other
    )


def _nibble(byte: Element, half: Index) -> Element:
    shifted = apply("arith.shrui", "i8", byte, known(4 * half.numbers, "i8"))
    return apply("arith.trunci", "i4", shifted)


def _nibble_of_own_bytes(value: ir.Value, position: Index) -> Element | None:
    """IREE stores two i4 in a byte, the first in its low bits. Such a home counts in bytes."""
    if element_type(value) != "i4" or not _is_static(value) or math.prod(_shape(value)) % 2:
        return None
    byte, half = divmod(position, 2)
    return _nibble(Element("i8", homes=(Home(value, byte),)), half)


def _stored(root: ir.Value, position: Index) -> np.ndarray | None:
    """Reads a small table of integers, such as shifts, or the group of each place along K."""
    type_name = element_type(root)
    if integer_width(type_name) and _is_static(root) and math.prod(_shape(root)) <= _MAX_TABLE:
        with suppress(Entangled):
            positions = position.numbers
            if (elements := stored_elements(root)) is not None:
                return converted(elements[positions], type_name)
    return None


def _window(op: ir.Operation) -> list[list[int]]:
    window = [list(op.attributes[f"static_{name}"]) for name in ("offsets", "sizes", "strides")]
    if min(window[2], default=1) < 1:
        raise Entangled
    return window


def _is_scalar(value: ir.Value) -> bool:
    return not isinstance(value.type, ir.ShapedType)


def _is_static(value: ir.Value) -> bool:
    return all(shape_of(value)) and not is_encoded(value)


def _shape(value: ir.Value) -> list[int]:
    if not _is_static(value):
        raise Entangled
    return list(value.type.shape) if is_tensor(value) else []
