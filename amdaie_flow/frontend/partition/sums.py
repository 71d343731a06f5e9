"""Rewrites of sums that hold wherever they run."""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import ZERO, loop_sizes
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    integer_width,
)

_NARROW_FLOATS = ("bf16", "f16")


def drop_if_empty(op: Structured) -> bool:
    """An op without iterations leaves its outputs as they were. IREE would divide by zero."""
    if ZERO not in loop_sizes(op):
        return False
    op.replace_by(op.operands[op.input_count :])
    return True


def separate_sums(op: Structured) -> None:
    """One op for each result, if the op has several that do not depend on each other."""
    if len(op.op.results) == 1 or not op.reduction_loops:
        return
    outputs = range(op.input_count, len(op.operands))
    for output, value in zip(outputs, op.yielded, strict=True):
        if [each for each in op.operands_behind(value) if each in outputs] != [output]:
            return
    with building.before(op.op):
        op.replace_by([_only_result(op, output) for output in outputs])


def _only_result(op: Structured, output: int) -> ir.Value:
    kept, value = [*range(op.input_count), output], op.yielded[output - op.input_count]
    return building.generic(
        [op.operands[each] for each in kept],
        [op.maps[each] for each in kept],
        lambda *elements: building.recompute(op, value, kept, elements),
        op.reduction_loops,
    )


def accumulate_in_f32(total: Sum) -> ir.Operation:
    """For a sum that stays on the CPU, where IREE would round it after every term."""
    op = total.op
    if element_type(op.op.result) not in _NARROW_FLOATS:
        return op.op

    def body(*elements: ir.Value) -> ir.Value:
        term = building.recompute(op, total.term, range(len(elements)), elements)
        return building.add(elements[-1], building.cast(term, "f32"))

    with building.before(op.op):
        operands = [*op.operands[:-1], building.zeros_like(op.operands[-1], "f32")]
        sums = building.generic(operands, op.maps, body, op.reduction_loops)
        replace_by_sums(total, sums)
    return sums.owner.operation


def replace_by_sums(original: Sum, sums: ir.Value) -> None:
    """Let `sums`, started from zero and perhaps in another type, stand for the op's result."""
    op = original.op
    start, type_name = op.operands[-1], element_type(op.op.result)

    def finish(total: ir.Value, *addend: ir.Value) -> ir.Value:
        if addend and integer_width(type_name) is None:
            total = building.add(total, building.cast(addend[0], "f32"))
        elif addend:
            total = building.add(building.cast(total, type_name), addend[0])
        return building.cast(total, type_name)

    if not original.starts_at_zero:
        sums = building.elementwise([sums, start], type_name, finish)
    elif element_type(sums) != type_name:
        sums = building.elementwise([sums], type_name, finish)
    op.replace_by([sums])
