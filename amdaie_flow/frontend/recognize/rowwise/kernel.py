"""Makes a kernel of a row-wise region, or says why there is none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Refusal, Result, stored_type
from amdaie_flow.frontend.reading.extent import ONE, ZERO, constant, product, sizes_of
from amdaie_flow.frontend.reading.formula import Apply, Constant, Read
from amdaie_flow.frontend.reading.nest import size_of_loop
from amdaie_flow.frontend.reading.structured import element_type
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.epilogue import MEMORY_TYPES, steps_refusal
from amdaie_flow.frontend.recognize.rowwise.layout import (
    MAX_INTERLEAVED,
    ROW_REDUCE,
    Layout,
    layouts,
)
from amdaie_flow.frontend.recognize.rowwise.tracing import trace_region
from amdaie_flow.options import Options

_MAX_INPUTS = 6
_STRIDED = "its rows are not contiguous in memory"


class _Access(NamedTuple):
    memref: Memref
    fixed: int
    """The memref's axis that has no loop stays at this index."""


def rowwise_kernel(region: Sequence[ir.Operation], options: Options, *, in_place: bool) -> Kernel:
    """Raises Refusal, having changed nothing. `in_place` writes only what an update changes."""
    old = region[0].operands[1] if in_place else None
    refusal = Refusal("its rows are concatenated from too many parts")
    for layout in layouts(*trace_region(region, in_place)):
        try:
            return _kernel(region[0], old, layout, options)
        except Refusal as error:
            refusal = error
    raise refusal


def _kernel(root: ir.Operation, old: ir.Value | None, layout: Layout, options: Options) -> Kernel:
    value, steps = root.results[0], layout.steps.all
    reads = {place: step for place in layout.needed if isinstance(step := steps[place], Read)}
    _check_steps(layout, [element_type(value), *(read.type for read in reads.values())], options)
    views = [*(read.view for read in reads.values()), *layout.results]
    loops = zip(*([run for (run,) in view.dimensions] for view in views), strict=True)
    shape = [size_of_loop(loop).static for loop in loops]
    accesses = [_access(view, views if len(layout.results) > 1 else [], shape) for view in views]

    inputs = list(dict.fromkeys(each.memref for each in accesses[: len(reads)]))
    if not 0 < len(inputs) <= _MAX_INPUTS:
        raise Refusal(f"it reads {len(inputs)} tensors, and a kernel reads 1 to {_MAX_INPUTS}")
    written = Counter(each.memref for each in accesses[len(reads) :])
    for memref, count in written.items():
        parts = (
            size for size, loop in zip(memref.shape, memref.loops, strict=True) if loop is None
        )
        if next(parts, 1) != count:
            raise Refusal(_STRIDED)
    if old is not None and any(each.root == old for each in inputs):
        raise Refusal("it reads the tensor that it updates")

    arguments = {f"input{place}": memref for place, memref in enumerate(inputs)}
    arguments |= {f"result{n}": replace(x, root=old, result=0) for n, x in enumerate(written)}
    body = partial(_build, layout, [*inputs, *written], accesses, len(shape))
    sizes = tuple(sizes_of(value))
    return Kernel("rowwise", arguments, body, ZERO, (root,), (Result(value, sizes),))


def _check_steps(layout: Layout, types: Sequence[str], options: Options) -> None:
    if other := next((each for each in types if each not in MEMORY_TYPES), None):
        raise Refusal(f"the cores cannot load or store {other}")
    needed = set(layout.needed)
    # A reduction needs the op that combines its row, and a step that is left out needs nothing.
    steps = [
        step
        if not isinstance(step, Apply)
        else replace(step, name=step.name.removeprefix(ROW_REDUCE))
        if place in needed
        else Constant(step.type, "", 0)
        for place, step in enumerate(layout.steps.all)
    ]
    if reason := steps_refusal(steps, options):
        raise Refusal(reason)


def _access(view: View, views: Sequence[View], shape: Sequence[int | None]) -> _Access:
    """Gives views that are the parts of one row, among `views`, an axis of one memref."""
    *outer, row = (run for (run,) in view.dimensions)
    moving = [loop for loop, run in enumerate(outer) if run.stride != ZERO]
    moving.sort(key=lambda loop: -outer[loop].stride.estimate)
    axes: list[tuple[int | None, Run]] = [(loop, outer[loop]) for loop in moving]
    step, index = row.stride.static, 0
    if step == 1:
        count, index = _side_by_side(view, views)
        axes += [*[(None, Run(constant(count), row.size))] * (count > 1), (len(outer), row)]
        view = view.shifted(row.size * constant(-index))
    elif step != 0:
        index = _interleaved(view)
        axes += [(len(outer), row), (None, Run(row.stride, ONE))]
        view = view.shifted(constant(-index))
    memref = Memref(
        stored_type(element_type(view.root)),
        view.root,
        view.offset,
        tuple(run for _, run in axes),
        tuple(loop for loop, _ in axes),
        tuple(run.size.static if loop is None else shape[loop] for loop, run in axes),
    )
    return _Access(memref, index)


def _side_by_side(view: View, views: Sequence[View]) -> tuple[int, int]:
    """Counts the views that continue each other's rows, and tells which of them this is."""
    width = view.sizes[-1]
    before = after = 0
    while view.shifted(width * constant(-before - 1)) in views:
        before += 1
    while view.shifted(width * constant(after + 1)) in views:
        after += 1
    return before + 1 + after, before


def _interleaved(view: View) -> int:
    """Tells which element of each pair, or of each few, a view takes. The others must exist."""
    *outer, step = (run.stride for (run,) in view.dimensions)
    if step.static is None or not 1 < step.static <= MAX_INTERLEAVED:
        raise Refusal(_STRIDED)
    dynamic = [term for term in view.offset if term.static is None]
    if not all(
        x == ZERO or step.divides(x) for x in (*outer, *dynamic, product(sizes_of(view.root)))
    ):
        raise Refusal(_STRIDED)
    return sum(term.static or 0 for term in view.offset) % step.static


def _build(
    layout: Layout,
    memrefs: Sequence[Memref],
    accesses: Sequence[_Access],
    loop_count: int,
    *arguments: ir.Value,
) -> None:
    def index_map(access: _Access) -> ir.AffineMap:
        fixed = ir.AffineConstantExpr.get(access.fixed)
        indices = [fixed if x is None else ir.AffineDimExpr.get(x) for x in access.memref.loops]
        return ir.AffineMap.get(loop_count, 0, indices)

    def body(*elements: ir.Value) -> list[ir.Value]:
        values: dict[int, ir.Value] = {}
        unread = iter(elements)
        for place in layout.needed:
            step = layout.steps.all[place]
            if isinstance(step, Read):
                values[place] = functions.loaded(next(unread), step.type)
            elif isinstance(step, Apply) and step.name.startswith(ROW_REDUCE):
                name = ir.StringAttr.get(step.name.rpartition(".")[2].removesuffix("f"))
                terms = values[step.operands[0]]
                values[place] = building.make(ROW_REDUCE[:-1], "f32", terms, combiner=name)
            else:
                assert isinstance(step, Apply | Constant)
                values[place] = functions.scalar(step, values)
        return [functions.stored(values[place]) for place in layout.results.values()]

    count, named = len(layout.results), dict(zip(memrefs, arguments, strict=True))
    attributes = {
        "indexing_maps": building.map_array(map(index_map, accesses)),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(accesses) - count, count]),
    }
    operands = [named[each.memref] for each in accesses]
    op = ir.Operation.create("amdaie.rowwise", [], operands, attributes, regions=1)
    types = [each.memref.element_type for each in accesses[:-count]]
    functions.fill_region(op.regions[0], types, "amdaie.yield", body)
