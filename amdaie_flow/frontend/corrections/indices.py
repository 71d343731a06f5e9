"""Keeps gathers and scatters inside their tensors. IREE uses whatever index the data holds.

StableHLO clamps the indices of a gather, and drops an update that lies outside. In the other
dialects an index outside is an error. It is clamped as well, since IREE may start the op before
the check is read.
"""

from collections.abc import Callable
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.building import before, compare, make, number
from amdaie_flow.frontend.reading.extent import sizes_of
from amdaie_flow.frontend.reading.structured import (
    Structured,
    host_ops,
    is_tensor,
    nested_ops,
    producer,
    shape_of,
)

Place = Callable[[ir.Value], tuple[ir.Value, ir.Value]]
"""From an element of a tensor of indices, the index and the size that it must be under."""

_FROM_STABLEHLO = "amdaie.from_stablehlo"
_OUTSIDE = "an index lies outside the tensor that it reads or writes"


def note_index_rules(module: ir.Operation) -> None:
    """The import leaves no trace of the dialect, whose rules the indices follow."""
    if any(op.name.startswith(("stablehlo.", "vhlo.")) for op in nested_ops(module)):
        module.attributes[_FROM_STABLEHLO] = ir.UnitAttr.get()


def drops_updates(op: ir.Operation) -> bool:
    """Tells whether a scatter here skips an update that lies outside, instead of failing."""
    while op.name != "builtin.module":
        op = op.parent
    return _FROM_STABLEHLO in op.attributes


def guard_indices(module: ir.Operation) -> None:
    if from_stablehlo := _FROM_STABLEHLO in module.attributes:
        del module.attributes[_FROM_STABLEHLO]
    for op in host_ops(module):
        if op.name == "iree_linalg_ext.scatter" and len(op.operands) == 3:
            _guard_scatter(op, drops=from_stablehlo)
        elif (structured := Structured.of(op)) is not None:
            # A read that is not itself the result may be out of bounds by design, and dropped.
            for read in filter(None, map(producer, structured.yielded)):
                if read.name == "tensor.extract" and not structured.ops_behind(read.operands[0]):
                    _guard_gather(structured, read, checks=not from_stablehlo)


def _guard_gather(op: Structured, read: ir.Operation, *, checks: bool) -> None:
    table, *indices = read.operands
    for axis, index in enumerate(indices):
        if (operand := _only_source(op, index)) is None:
            continue
        with before(op.op):
            size = building.dimension_size(table, axis)
            if checks:
                _assert_inside(op.operands[operand], partial(_read_at, op, operand, index, size))
        with before(read):
            read.operands[axis + 1] = _clamped(index, size)


def _only_source(op: Structured, index: ir.Value) -> int | None:
    """The tensor operand, all of it read, whose element alone gives the index."""
    operands = op.operands_behind(index)
    if len(operands) != 1 or not all(x.name.startswith("arith.") for x in op.ops_behind(index)):
        return None
    (operand,) = operands
    return operand if is_tensor(op.operands[operand]) and op.loops[operand] is not None else None


def _read_at(
    op: Structured, operand: int, index: ir.Value, size: ir.Value, element: ir.Value
) -> tuple[ir.Value, ir.Value]:
    return building.recompute(op, index, [operand], [element]), size


def _guard_scatter(op: ir.Operation, *, drops: bool) -> None:
    """PyTorch and ONNX count negative indices from the end."""
    updates, indices, target = op.operands
    with before(op):
        sizes = [building.dimension_size(target, axis) for axis in op.attributes["dimension_map"]]
        place = partial(_written_at, sizes, indices.type.rank - 1, wraps=not drops)
        inside = building.elementwise(
            [indices], "i64", lambda x: building.index_cast(_clamped(*place(x)), "i64")
        )
        op.operands[1] = _in_memory(inside)
        if not drops:
            _assert_inside(indices, place)
            return
        batch_rank = updates.type.rank - target.type.rank + len(sizes)
        mask = _in_memory(_are_inside(indices, place, batch_rank))
        attributes = {name: op.attributes[name] for name in op.attributes}
        operands = [updates, op.operands[1], mask, target]
        masked = ir.Operation.create(op.name, [target.type], operands, attributes, regions=1)
    op.regions[0].blocks[0].append_to(masked.regions[0])
    op.result.replace_all_uses_with(masked.result)
    op.erase()


def _in_memory(tensor: ir.Value) -> ir.Value:
    """IREE would compute it in the scatter's dispatch, on a stack of 32 KiB."""
    held = make("util.optimization_barrier", tensor.type, tensor)
    sizes = building.dynamic_sizes(shape_of(tensor), sizes_of(tensor))
    return make("flow.tensor.tie_shape", tensor.type, held, *sizes)


def _written_at(
    sizes: list[ir.Value], column_loop: int, element: ir.Value, *, wraps: bool
) -> tuple[ir.Value, ir.Value]:
    """Each column of a scatter's indices has its own of the `sizes`."""
    size = sizes[0]
    for column, other in enumerate(sizes[1:], 1):
        is_column = compare("eq", building.loop_index(column_loop), number(column))
        size = make("arith.select", "index", is_column, other, size)
    index = building.index_cast(element, "index")
    if wraps:
        is_negative = compare("slt", index, number(0))
        index = make("arith.select", "index", is_negative, building.add(index, size), index)
    return index, size


def _are_inside(indices: ir.Value, place: Place, kept_rank: int) -> ir.Value:
    """Gives a byte for each position in the first `kept_rank` dimensions: 1 if all are inside."""

    def note(element: ir.Value, so_far: ir.Value) -> ir.Value:
        is_inside = building.cast(compare("ult", *place(element)), "i8", signed=False)
        return make("arith.andi", "i8", so_far, is_inside)

    rank = indices.type.rank
    maps = [ir.AffineMap.get_identity(rank), building.indexing_map(rank, tuple(range(kept_rank)))]
    output = building.empty(sizes_of(indices)[:kept_rank], "i8", shape_of(indices)[:kept_rank])
    ones = building.filled(output, number(1, "i8"))
    return building.generic([indices, ones], maps, note, reductions=range(kept_rank, rank))


def _assert_inside(indices: ir.Value, place: Place) -> None:
    found = make("tensor.extract", "i8", _are_inside(indices, place, 0))
    building.require(compare("ne", found, number(0, "i8")), _OUTSIDE)


def _clamped(index: ir.Value, size: ir.Value) -> ir.Value:
    last = make("arith.subi", "index", size, number(1))
    return make("arith.maxsi", "index", make("arith.minsi", "index", index, last), number(0))
