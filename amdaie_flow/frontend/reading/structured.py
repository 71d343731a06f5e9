"""Reads any linalg op as loops, indexing maps and a body, whatever its name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from iree.compiler import ir
from iree.compiler.dialects import linalg

Loops = tuple[int | None, ...]
"""This has the loop that indexes each dimension of an operand, or None where the index is 0."""

_MAX_REACH = 256
_HOST_CONTROL_FLOW = ("scf.for", "scf.while", "scf.if", "scf.index_switch", "scf.execute_region")


def producer(value: ir.Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def users(value: ir.Value) -> list[ir.Operation]:
    return [use.owner.operation for use in value.uses]


def ops_in(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def nested_ops(op: ir.Operation) -> Iterator[ir.Operation]:
    """Gives everything inside `op`, in the order in which it is printed."""
    for region in op.regions:
        for block in region.blocks:
            for child in ops_in(block):
                yield child
                yield from nested_ops(child)


def host_ops(module: ir.Operation) -> list[ir.Operation]:
    """Lists the ops in whose place the host could make a call, in order."""

    def inside(op: ir.Operation) -> Iterator[ir.Operation]:
        for block in (block for region in op.regions for block in region.blocks):
            for child in ops_in(block):
                yield from inside(child) if child.name in _HOST_CONTROL_FLOW else [child]

    functions = (op for op in ops_in(module.regions[0].blocks[0]) if op.name == "util.func")
    return [op for function in functions for op in inside(function)]


def followers(tensor: ir.Value) -> Iterator[ir.Value]:
    """Gives the result of its one user, then of that result's one user, and so on."""
    while (user := _only_user(tensor)) is not None:
        yield (tensor := user.result)


def _only_user(tensor: ir.Value) -> ir.Operation | None:
    found = {user for user in users(tensor) if user.name != "tensor.dim"}
    if len(found) != 1 or (user := found.pop()).block != tensor.owner.operation.block:
        return None
    return (
        user
        if user.name != "tensor.extract_slice" and len(user.results) == 1 and is_tensor(user.result)
        else None
    )


def inputs_of(op: ir.Operation) -> list[ir.Value]:
    """Lists its operands, and the values from outside that its regions use."""
    if not len(op.regions):
        return list(op.operands)
    ops = [op, *nested_ops(op)]
    own = {x for each in ops for region in each.regions for b in region for x in b.arguments}
    own.update(result for each in ops for result in each.results)
    return [value for each in ops for value in each.operands if value not in own]


def reachable(
    start: Iterable[ir.Operation], neighbours: Callable[[ir.Operation], Iterable[ir.Operation]]
) -> list[ir.Operation]:
    """Lists the nearest ops first. It stops early, so that a search from each op stays linear."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for op in found:
        if len(found) >= _MAX_REACH:
            break
        for other in neighbours(op):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def is_encoded(value: ir.Value) -> bool:
    """Tells whether a tensor lies in memory in a way of its own, as packed booleans do."""
    return getattr(value.type, "encoding", None) is not None


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def element_type(value: ir.Value) -> str:
    return _element_name(value.type)


@cache
def _element_name(kind: ir.Type) -> str:
    return str(kind.element_type if isinstance(kind, ir.RankedTensorType) else kind)


def shape_of(value: ir.Value) -> tuple[int | None, ...]:
    """Gives none for a dynamic size. A scalar has the shape ()."""
    return _shape(value.type)


@cache
def _shape(kind: ir.Type) -> tuple[int | None, ...]:
    shape = kind.shape if isinstance(kind, ir.RankedTensorType) else ()
    return tuple(size if size >= 0 else None for size in shape)


def integer_width(type_name: str) -> int | None:
    return int(type_name[1:]) if re.fullmatch(r"i\d+", type_name) else None


@cache
def loops_of(indexing_map: ir.AffineMap) -> Loops | None:
    """Gives none unless the map is a projected permutation, give or take constant zeros."""
    loops: list[int | None] = []
    for result in indexing_map.results:
        if isinstance(result, ir.AffineDimExpr):
            loops.append(result.position)
        elif isinstance(result, ir.AffineConstantExpr) and result.value == 0:
            loops.append(None)
        else:
            return None
    used = [loop for loop in loops if loop is not None]
    return tuple(loops) if len(set(used)) == len(used) else None


def _whole_loops(indexing_map: ir.AffineMap, operand: ir.Value) -> Loops | None:
    """An index of 0 covers its dimension only if the size is 1."""
    loops = loops_of(indexing_map)
    if loops is None or None not in loops:
        return loops
    sizes = (size for loop, size in zip(loops, shape_of(operand), strict=True) if loop is None)
    return loops if all(size == 1 for size in sizes) else None


def loops_in(expression: ir.AffineExpr) -> set[int]:
    if isinstance(expression, ir.AffineBinaryExpr):
        return loops_in(expression.lhs) | loops_in(expression.rhs)
    return {expression.position} if isinstance(expression, ir.AffineDimExpr) else set()


@dataclass(frozen=True)
class Structured:
    """Holds a linalg op on tensors, with a body of straight-line code.

    Its operands are its inputs, then one output for each result.
    """

    op: ir.Operation
    maps: tuple[ir.AffineMap, ...]
    loops: tuple[Loops | None, ...]
    """Each is None for an operand that the op reads through a window, or only in part."""

    @staticmethod
    def of(op: ir.Operation | None) -> Structured | None:
        if op is None or not op.name.startswith("linalg.") or not len(op.results):
            return None
        if not len(op.regions) or (attribute := linalg.get_indexing_maps(op)) is None:
            return None
        operands = list(op.operands)
        is_nested = any(len(scalar.regions) for scalar in op.regions[0].blocks[0].operations)
        if is_nested or any(map(is_encoded, operands)):
            return None
        maps = tuple(each.value for each in attribute)
        return Structured(op, maps, tuple(map(_whole_loops, maps, operands)))

    @property
    def operands(self) -> list[ir.Value]:
        return list(self.op.operands)

    @cached_property
    def input_count(self) -> int:
        return len(self.op.operands) - len(self.op.results)

    @cached_property
    def loop_count(self) -> int:
        return int(self.maps[0].n_dims)

    @cached_property
    def scalars(self) -> list[ir.Operation]:
        """Lists the ops of the body, with the yield."""
        return ops_in(self.body)

    @cached_property
    def body(self) -> ir.Block:
        return self.op.regions[0].blocks[0]

    @property
    def yielded(self) -> list[ir.Value]:
        return list(self.scalars[-1].operands)

    @property
    def is_projected(self) -> bool:
        return None not in self.loops

    def loops_of_operand(self, operand: int) -> Loops:
        loops = self.loops[operand]
        assert loops is not None
        return loops

    @property
    def reduction_loops(self) -> list[int]:
        kept = set().union(*map(loops_in, self.maps[-1].results))
        return [loop for loop in range(self.loop_count) if loop not in kept]

    @cached_property
    def is_elementwise(self) -> bool:
        """Tells whether each element of each result comes from one element of each operand."""
        outputs = self.loops[self.input_count :]
        return self.is_projected and all(
            loops is not None and None not in loops and len(loops) == self.loop_count
            for loops in outputs
        )

    @property
    def moved_operand(self) -> int | None:
        """Gives the operand that the op only copies, transposes or broadcasts, if it does."""
        if not self.is_elementwise or len(self.op.results) != 1:
            return None
        return self.operand_behind(self.yielded[0])

    def operand_behind(self, value: ir.Value) -> int | None:
        """Gives the operand whose element `value` is, if it is an argument of the body."""
        arguments = list(self.body.arguments)
        return arguments.index(value) if value in arguments else None

    def widened_operand(self, value: ir.Value) -> int | None:
        """Gives the operand whose element `value` is, perhaps as a wider float."""
        while (op := producer(value)) is not None and op.name == "arith.extf":
            value = op.operands[0]
        return self.operand_behind(value)

    def ops_behind(self, value: ir.Value) -> list[ir.Operation]:
        """Gives the ops of the body that `value` needs, in order."""
        needed, ops = {value}, []
        for op in reversed(self.scalars):
            if needed.intersection(op.results):
                needed.update(op.operands)
                ops.append(op)
        return ops[::-1]

    def operands_behind(self, value: ir.Value) -> list[int]:
        needed = {value, *(operand for op in self.ops_behind(value) for operand in op.operands)}
        return [place for place, argument in enumerate(self.body.arguments) if argument in needed]

    def replace_by(self, values: Sequence[ir.Value]) -> None:
        for result, value in zip(self.op.results, values, strict=True):
            result.replace_all_uses_with(value)
        self.op.erase()

    @cached_property
    def static_sizes(self) -> dict[int, int]:
        """Gives the sizes of those loops that index a static dimension of a whole operand."""
        return {
            loop: size
            for operand, loops in reversed(list(zip(self.operands, self.loops, strict=True)))
            for loop, size in zip(loops or (), shape_of(operand), strict=False)
            if loop is not None and size is not None
        }

    def bounds(self, loop: int) -> list[tuple[ir.Value, int]]:
        """Gives the operands and dimensions whose size is that of `loop`; static ones first."""
        found = [
            (operand, dimension)
            for operand, indexing_map in zip(self.operands, self.maps, strict=True)
            for dimension, result in enumerate(indexing_map.results)
            if isinstance(result, ir.AffineDimExpr) and result.position == loop
        ]
        return sorted(found, key=lambda bound: shape_of(bound[0])[bound[1]] is None)
