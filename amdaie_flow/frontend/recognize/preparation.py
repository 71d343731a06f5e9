"""Leaves the recognisers fewer forms to know, and changes no value."""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.attention import expand_attention
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    nested_ops,
    ops_in,
    producer,
    shape_of,
)

_ONLY_IN_DISPATCHES = ("flow.", "hal.", "iree_tensor_ext.", "iree_codegen.", "scf.forall")


def prepare(placement: Placement) -> None:
    for op in placement.ops():
        _inline_dispatch_region(op)
    expand_attention(placement.module)
    for each in filter(None, map(Structured.of, placement.ops())):
        _detach_outputs(each)
        _separate_sums(each)


def _inline_dispatch_region(op: ir.Operation) -> None:
    """A `flow.dispatch.region` only asks for its ops to be one CPU dispatch, so it may dissolve."""
    if op.name != "flow.dispatch.region" or len(op.regions[0].blocks) != 1:
        return
    *body, last = ops_in(op.regions[0].blocks[0])
    inside = [each for child in body for each in (child, *nested_ops(child))]
    if not any(map(_multiplies, inside)) or any(
        each.name.startswith(_ONLY_IN_DISPATCHES) for each in inside
    ):
        return
    for child in body:
        child.move_before(op)
    for result, value in zip(op.results, last.operands, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _multiplies(op: ir.Operation) -> bool:
    total = Sum.of(op)
    return op.name == "iree_linalg_ext.attention" or bool(total and total.multiplication)


def _detach_outputs(op: Structured) -> None:
    """Gives a new tensor to each output of dynamic size that the op wholly overwrites unread.

    Otherwise each op of a chain would have to find its sizes through all those before it.
    """
    if not op.is_elementwise or len(op.body.arguments) != len(op.operands):
        return
    for place in range(op.input_count, len(op.operands)):
        output = op.operands[place]
        is_read = any(True for _ in op.body.arguments[place].uses)
        if None in shape_of(output) and not is_read and Structured.of(producer(output)):
            with building.before(op.op):
                op.op.operands[place] = building.empty_like(output, element_type(output))


def _separate_sums(op: Structured) -> None:
    """Makes an op for each result, if the op has several that do not depend on each other."""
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
