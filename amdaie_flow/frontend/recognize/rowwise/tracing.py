"""Writes a region as one formula. Its reductions and concatenations become steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from iree.compiler import ir

from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.reading.contraction import result_view
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, constant, loop_sizes, product
from amdaie_flow.frontend.reading.folding import constant_of
from amdaie_flow.frontend.reading.formula import Apply, Computed, Formula, Position, Steps
from amdaie_flow.frontend.reading.reduction import Reduction
from amdaie_flow.frontend.reading.structured import element_type, shape_of
from amdaie_flow.frontend.reading.trace import Tracer, written_view
from amdaie_flow.frontend.reading.view import Dimension, Run, View
from amdaie_flow.frontend.recognize.rowwise.region import CONCAT, UPDATE, reduces

CHOICE = "choice"
"""This step is its second operand where its first is under its `predicate`, or else its third."""


@dataclass(frozen=True)
class Reduced(Computed):
    """Stands for a reduction's result. `views` say where each view of `terms` starts its row."""

    combiner: str
    length: Extent
    terms: Formula
    """Its views have one dimension, which runs along the row."""


def trace_region(region: Sequence[ir.Operation], in_place: bool) -> tuple[Formula, View]:
    """Gives what the region's first op writes, and where in its result."""
    members, root = set(region), region[0]
    tracer = Tracer(lambda op: op.op in members)
    for op in reversed(region):
        if op.name == CONCAT:
            tracer.known[op.result] = _concatenated(op, tracer)
        elif op.name == UPDATE and not (in_place and op is root):
            tracer.known[op.result] = _overwritten(op, tracer)
        elif reduces(op):
            tracer.known[op.results[0]] = _reduced(op.results[0], tracer)
    if not in_place:
        return tracer.trace(root.results[0]), View.whole(root.results[0])
    if (written := written_view(root)) is None:
        raise Refusal("it writes elements that no strided view describes")
    return tracer.trace(root.operands[0]), written


def _reduced(result: ir.Value, tracer: Tracer) -> Formula:
    reduction = Reduction.giving(result)
    assert reduction is not None and reduction.start is not None
    op, type_name = reduction.op, element_type(result)
    if (terms := tracer.in_body(op, reduction.term, range(op.loop_count))) is None:
        raise Refusal("the cores cannot compute the terms of its reduction")
    along = terms.map_views(lambda view: view.collapse([op.reduction_loops]))
    assert along is not None
    starts = tuple(result_view(op, view) for view in terms.views)
    length = product(loop_sizes(op)[loop] for loop in op.reduction_loops)
    steps = Steps()
    place = steps.add(Reduced(type_name, starts, reduction.name, length, along))
    if not reduction.starts_neutral:
        start = steps.add(constant_of(reduction.start, type_name))
        place = steps.add(Apply(type_name, reduction.name, (place, start)))
    return steps.formula(place)


def _concatenated(op: ir.Operation, tracer: Tracer) -> Formula:
    """Each operand's views are stretched over the whole row, and a choice keeps to its own part."""
    *starts, total = accumulate((shape_of(each)[-1] or 0 for each in op.operands), initial=0)
    parts = [
        tracer.trace(operand).map_views(partial(_stretched, start, total))
        for operand, start in zip(op.operands, starts, strict=True)
    ]
    return _chosen(op.result, (Run(constant(total), ONE),), starts, parts)


def _overwritten(op: ir.Operation, tracer: Tracer) -> Formula:
    """An update with a step writes one element of each pair, or of each few."""
    part, old = map(tracer.trace, list(op.operands)[:2])
    start, step = (list(op.attributes[f"static_{name}"])[-1] for name in ("offsets", "strides"))
    size, total = op.operands[0].type.shape[-1], op.result.type.shape[-1]
    if step == 1:
        new, end = part.map_views(partial(_stretched, start, total)), start + size
        columns: Dimension = (Run(constant(total), ONE),)
    else:
        new, end = part.map_views(partial(_repeated, step)), start + 1
        columns = (Run(constant(size), ZERO), Run(constant(step), ONE))
    return _chosen(op.result, columns, [0, start, end], [old, new, old])


def _chosen(
    result: ir.Value, columns: Dimension, starts: Sequence[int], parts: Sequence[Formula | None]
) -> Formula:
    """Takes each part from its start on. `columns` numbers the elements of a row."""
    sizes, steps = View.whole(result).sizes, Steps()
    position = steps.add(
        Position("index", View(result, (columns,)).over_loops((len(sizes) - 1,), sizes))
    )
    if None in parts:
        raise Refusal("it concatenates rows that are not contiguous")
    place, *later = map(steps.include, filter(None, parts))
    for start, other in zip(starts[1:], later, strict=True):
        place = steps.add(Apply(element_type(result), CHOICE, (position, place, other), start))
    return steps.formula(place)


def _stretched(start: int, total: int, view: View) -> View | None:
    *outer, (run, *inner) = view.dimensions
    step = product(each.size for each in inner).static
    if not step or start % step or total % step:
        return None
    row = (Run(constant(total // step), run.stride), *inner)
    return replace(view, dimensions=(*outer, row)).shifted(run.stride * constant(-start // step))


def _repeated(count: int, view: View) -> View:
    *outer, last = view.dimensions
    return replace(view, dimensions=(*outer, (*last, Run(constant(count), ZERO))))
