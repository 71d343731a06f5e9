"""Gives the NPU the sums that the zero points of an integer matmul need.

A zero point of one operand multiplies the sums of the other along K. Those of a constant are taken
once. Those of any other tensor become a matmul by ones, which keeps a chain of kernels whole.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.hoisting import hoisted
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import loop_sizes
from amdaie_flow.frontend.reading.formula import WIDENING
from amdaie_flow.frontend.reading.structured import Structured, element_type
from amdaie_flow.frontend.reading.trace import Tracer


def sum_by_matmuls(placement: Placement) -> None:
    totals = [
        x for x in map(Sum.of, placement.ops()) if x and element_type(x.op.op.result) == "i32"
    ]
    matmuls = {
        _bytes_behind(operand): total.op.op
        for total in reversed(totals)
        if total.multiplication is not None
        for operand in total.op.operands[:-1]
    }
    for total in totals:
        op = total.op
        if op.input_count != 1 or not op.is_projected or not _only_widens(op, total.term):
            continue
        codes = _bytes_behind(op.operands[0])
        if codes is None or codes not in matmuls or is_constant(codes) or not total.starts_at_zero:
            continue
        with building.before(op.op):
            sums = _times_ones(total)
        op.replace_by([sums])
        # An epilogue can read only what comes before its matmul.
        if matmuls[codes].block == sums.owner.operation.block:
            with building.before(matmuls[codes]):
                hoisted(sums)


def _only_widens(op: Structured, value: ir.Value) -> bool:
    return all(each.name in WIDENING for each in op.ops_behind(value))


def _bytes_behind(tensor: ir.Value) -> ir.Value | None:
    """Gives the tensor of bytes that it only widens and rearranges."""
    reads = Tracer(lambda op: _only_widens(op, op.yielded[0])).trace(tensor).reads
    return reads[0].view.root if [each.type for each in reads] == ["i8"] else None


def _times_ones(total: Sum) -> ir.Value:
    op = total.op

    def body(element: ir.Value, one: ir.Value, so_far: ir.Value) -> ir.Value:
        term = building.recompute(op, total.term, [0], [element])
        return building.add(
            so_far, building.make("arith.muli", "i32", term, building.cast(one, "i32"))
        )

    empty = building.empty([loop_sizes(op)[loop] for loop in op.reduction_loops], "i8")
    ones = building.filled(empty, building.number(1, "i8"))
    maps = [op.maps[0], building.indexing_map(op.loop_count, tuple(op.reduction_loops)), op.maps[1]]
    return building.generic([op.operands[0], ones, op.operands[1]], maps, body, op.reduction_loops)
