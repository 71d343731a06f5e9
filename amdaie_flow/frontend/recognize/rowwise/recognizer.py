"""Gives the NPU the row-wise work beside its other kernels, and the rest a reason to stay.

It goes backwards through the module. By the time that it reaches an op, every reader of the op is
placed, so it knows whether the op's result must be in memory, and for whom.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, cpu
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.extent import extent_of, sizes_of
from amdaie_flow.frontend.reading.structured import element_type, is_tensor, producer, shape_of
from amdaie_flow.frontend.reading.trace import RESHAPES, moved_value, view_of
from amdaie_flow.frontend.recognize.rowwise.kernel import rowwise_kernel
from amdaie_flow.frontend.recognize.rowwise.region import (
    CONCAT,
    UPDATE,
    Graph,
    computes,
    joins_rows,
    reduces,
    refusal,
)

_LONE = "a row-wise op with no NPU neighbour is quicker on the CPU than a launch would be"
_CPU_OPS = ("linalg.", "iree_linalg_ext.", "tensor.")


def recognize(placement: Placement) -> None:
    placement.drop_unused()
    # A new first kernel can leave its readers, which were passed already, between two kernels.
    while _walk(placement).has_new_neighbours:
        pass


def _walk(placement: Placement) -> Graph:
    graph = Graph(ops := placement.ops())
    for op in ops:
        if op not in graph.positions and any(map(graph.follows_kernel, op.operands)):
            cpu.give_reason(op, str(refusal(op)))
    pending = list(graph.positions)
    while pending:
        op = pending.pop()
        if not graph.readers(op):
            graph.unused.add(op)
        elif op.name not in RESHAPES and not reduces(op):
            pending += _place(placement, graph, op)
    placement.drop_unused()
    return graph


def _place(placement: Placement, graph: Graph, op: ir.Operation) -> list[ir.Operation]:
    """Returns the new ops that are yet to be placed."""
    readers = list(_readers(graph, op))
    feeds_kernel, follows_kernel = any(map(_exports_operand, readers)), op in graph.after_kernel
    if not feeds_kernel and not follows_kernel:
        if computes(op):
            cpu.give_reason(op, _LONE)
        return []
    reason = None
    for in_place, region in _regions(graph, op, readers):
        try:
            kernel = rowwise_kernel(region, placement.options, in_place=in_place)
        except Refusal as error:
            reason = reason or str(error)
        else:
            if not follows_kernel and any(reader in graph.positions for reader in readers):
                graph.has_new_neighbours = True
            graph.remove(op)
            placement.launch(kernel)
            return []
    if op.name == CONCAT and feeds_kernel and follows_kernel:
        return _as_updates(graph, op)
    if reason is not None:
        cpu.give_reason(op, reason)
    return []


def _regions(
    graph: Graph, root: ir.Operation, readers: Sequence[ir.Operation]
) -> Iterator[tuple[bool, Sequence[ir.Operation]]]:
    """Gives those that would pay, best first, each with whether it updates a tensor in place."""
    target = producer(view_of(root.operands[1]).root) if root.name == UPDATE else None
    is_state = target is not None and target.name == "util.global.load"
    if root.name not in (CONCAT, UPDATE) or (joins_rows(root) and not is_state):
        regions = graph.regions(root, in_place=False)
        yield from ((False, x) for x in takewhile(partial(_pays, graph, readers), regions))
    if root.name == UPDATE and (is_state or root in graph.after_kernel):
        regions = graph.regions(root, in_place=True)
        yield from ((True, region) for region in regions if not _makes_integers(region))


def _makes_integers(region: Sequence[ir.Operation]) -> bool:
    """The cores round as IEEE says only within one epilogue, so these keep to the CPU."""
    converts = any(len(op.regions) and moved_value(op) is None for op in region)
    return converts and element_type(region[0].results[0]).startswith("i")


def _readers(graph: Graph, op: ir.Operation) -> Iterator[ir.Operation]:
    """Looks through reshapes, which are free."""
    pending = graph.readers(op)
    while pending:
        if (reader := pending.pop()).name in RESHAPES:
            pending += graph.readers(reader)
        else:
            yield reader


def _exports_operand(op: ir.Operation) -> bool:
    return op.name == "hal.tensor.export" and str(op.result.type) == "!hal.buffer"


def _pays(graph: Graph, readers: Sequence[ir.Operation], region: Sequence[ir.Operation]) -> bool:
    """It does if it keeps a chain of kernels whole, or spares the CPU a pass over the data."""
    root = region[0]
    feeds_kernel, follows_kernel = any(map(_exports_operand, readers)), root in graph.after_kernel
    if _makes_integers(region):
        return False
    does_arithmetic = any(map(computes, region))
    if not follows_kernel and (not does_arithmetic or is_constant(root.results[0])):
        return False
    if any(map(reduces, region)):
        return True
    # Elementwise ops are free in a dispatch that the CPU has anyway.
    sources = {producer(each) for op in region for each in op.operands if is_tensor(each)}
    on_cpu = [op for op in sources if op and len(op.regions) and op not in graph.positions]
    if not follows_kernel:
        return not on_cpu
    if any(graph.follows_kernel(each) for op in on_cpu for each in op.operands):
        return False
    is_last = not any(reader.name.startswith(_CPU_OPS) for reader in readers)
    return feeds_kernel or (does_arithmetic and is_last)


def _as_updates(graph: Graph, concat: ir.Operation) -> list[ir.Operation]:
    """Writes each operand into its place. Those that need no kernel's result come first."""
    axis, sizes = concat.attributes["dim"].value, sizes_of(concat.result)
    with building.before(concat):
        starts = [building.number(0)]
        for operand in concat.operands:
            size = sizes_of(operand)[axis]
            start = extent_of(starts[-1]).static
            is_static = start is not None and size.static is not None
            starts.append(
                building.number((start or 0) + (size.static or 0))
                if is_static
                else building.add(starts[-1], building.index(size))
            )
        shape = shape_of(concat.result)
        dynamic = [
            starts[-1] if n == axis else building.index(sizes[n])
            for n, size in enumerate(shape)
            if size is None
        ]
        value, updates = building.make("tensor.empty", concat.result.type, *dynamic), []
        pairs = zip(concat.operands, starts, strict=False)
        for operand, start in sorted(pairs, key=lambda pair: graph.follows_kernel(pair[0])):
            offsets = [start if n == axis else building.number(0) for n in range(len(shape))]
            value = building.updated(value, operand, offsets)
            updates.append(value.owner.operation)
            graph.add(updates[-1], graph.positions[concat])
    concat.result.replace_all_uses_with(value)
    graph.remove(concat)
    concat.erase()
    return updates
