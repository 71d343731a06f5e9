"""Keeps gathers and scatters inside their tensors. IREE uses whatever index the data holds.

Each index is checked, and clamped as well, since IREE may start the op before the check is read.
"""

from collections.abc import Callable
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.building import before, compare, make, number
from amdaie_flow.frontend.partition.placement import host_ops
from amdaie_flow.frontend.reading.structured import Structured, is_tensor, nested_ops, producer

Place = Callable[[ir.Value], tuple[ir.Value, ir.Value]]
"""From an element of a tensor of indices, the index and the size that it must be under."""

_FROM_STABLEHLO = "amdaie.from_stablehlo"
_OUTSIDE = "an index lies outside the tensor that it reads or writes"


def note_index_rules(module: ir.Operation) -> None:
    """The import leaves no trace of the dialect, whose rules the indices follow."""
    if any(op.name.startswith(("stablehlo.", "vhlo.")) for op in nested_ops(module)):
        module.attributes[_FROM_STABLEHLO] = ir.UnitAttr.get()


def guard_indices(module: ir.Operation) -> None:
    """StableHLO clamps the indices of a gather. PyTorch and ONNX count negatives from the end."""
    if from_stablehlo := _FROM_STABLEHLO in module.attributes:
        del module.attributes[_FROM_STABLEHLO]
    for _, op in list(host_ops(module)):
        if op.name == "iree_linalg_ext.scatter" and len(op.operands) == 3:
            _guard_scatter(op, wraps=not from_stablehlo)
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


def _guard_scatter(op: ir.Operation, *, wraps: bool) -> None:
    _, indices, target = op.operands
    with before(op):
        sizes = [building.dimension_size(target, axis) for axis in op.attributes["dimension_map"]]
        place = partial(_written_at, sizes, indices.type.rank - 1, wraps=wraps)
        _assert_inside(indices, place)
        op.operands[1] = building.elementwise(
            [indices], "i64", lambda x: building.index_cast(_clamped(*place(x)), "i64")
        )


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


def _assert_inside(indices: ir.Value, place: Place) -> None:
    def note(element: ir.Value, found: ir.Value) -> ir.Value:
        is_outside = compare("uge", *place(element))
        return make("arith.ori", "i32", found, building.cast(is_outside, "i32", signed=False))

    rank = indices.type.rank
    maps = [ir.AffineMap.get_identity(rank), building.indexing_map(rank, ())]
    none = building.filled(building.empty([], "i32"), number(0, "i32"))
    found = building.generic([indices, none], maps, note, reductions=range(rank))
    holds = compare("eq", make("tensor.extract", "i32", found), number(0, "i32"))
    building.require(holds, _OUTSIDE)


def _clamped(index: ir.Value, size: ir.Value) -> ir.Value:
    last = make("arith.subi", "index", size, number(1))
    return make("arith.maxsi", "index", make("arith.minsi", "index", index, last), number(0))
