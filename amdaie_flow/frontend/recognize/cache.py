"""Turns a scatter that writes one block, as an append to a KV cache does, into an update.

    %new = scatter %keys at (0, iota, %position + iota, iota) into %cache

    assert 0 <= %position <= rows(%cache) - rows(%keys)
    %new = tensor.insert_slice %keys into %cache[0, 0, %position, 0]

A row-wise kernel can then write the block in place.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from iree.compiler import ir

from amdaie_flow.frontend.corrections.indices import drops_updates
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate_index
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.extent import ONE, Extent, sizes_of
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.reading.linear import Linear, linear_steps, positions
from amdaie_flow.frontend.reading.nest import loop_nest, size_of_loop
from amdaie_flow.frontend.reading.structured import ops_in, producer, shape_of
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View

_OUTSIDE = "a position lies outside the tensor that is written there; is the cache full?"


@dataclass(frozen=True)
class Span:
    """A block has `size` elements along an axis of `room`, from `position + offset`."""

    position: Formula | None
    offset: int
    size: Extent
    room: Extent


def recognize(placement: Placement) -> None:
    for op in placement.ops():
        if (spans := written_block(op)) is not None and not drops_updates(op):
            with building.before(op):
                block = building.reshaped(op.operands[0], [span.size for span in spans])
                updated = building.updated(op.operands[2], block, list(map(_start, spans)))
            op.result.replace_all_uses_with(updated)
            op.erase()


def written_block(op: ir.Operation | None) -> list[Span] | None:
    """Gives a span for each axis, if the op is a scatter that overwrites a block in order."""
    if op is None or op.name != "iree_linalg_ext.scatter" or len(op.operands) != 3:
        return None
    body = op.regions[0].blocks[0]
    if not len(op.results) or list(ops_in(body)[-1].operands) != [body.arguments[0]]:
        return None
    updates, indices, target = op.operands
    axes, rooms = list(op.attributes["dimension_map"]), sizes_of(target)
    rank = indices.type.rank - 1
    if axes != sorted(axes) or rank < 1 or shape_of(indices)[-1] != len(axes):
        return None
    if (found := _columns(indices)) is None:
        return None
    columns, loops = found
    window = sizes_of(updates)[rank:]
    window = [*[ONE] * (len(rooms) - len(window)), *window]
    spans = [Span(None, 0, size, room) for size, room in zip(window, rooms, strict=True)]
    walked: list[int] = []
    for axis, terms in zip(axes, columns, strict=True):
        offset, position = terms.pop(ONE, 0), next(iter(positions(terms)), None)
        own = [term for term in terms if isinstance(term, int)][:1]
        # The loops come before the window in the updates, so they must in the target.
        is_in_order = not own or all(size == ONE for size in window[: axis + 1])
        if not is_in_order or terms != Counter([*own, *filter(None, [position])]):
            return None
        spans[axis] = Span(position, offset, loops[own[0]] if own else window[axis], rooms[axis])
        walked += own
    return spans if walked == list(range(len(loops))) else None


def _columns(indices: ir.Value) -> tuple[list[Linear], list[Extent]] | None:
    """Gives each column as a sum over loops that walk the updates in order, and their sizes."""
    tracer, concat = Tracer(lambda _: True, positions=True), producer(indices)
    columns = [indices]
    if concat is not None and concat.name == "tensor.concat":
        columns = list(concat.operands)
    if len(columns) != shape_of(indices)[-1] or any(shape_of(x)[-1] != 1 for x in columns):
        return None
    formulas = list(map(tracer.trace, columns))
    views = [View.whole(columns[0]), *(view for each in formulas for view in each.views)]
    if (nest := loop_nest(views)) is None:
        return None
    moved = {
        view: replace(view, dimensions=tuple((loop[place],) for loop in nest))
        for place, view in enumerate(views)
    }
    found = [linear_steps(each.map_views(moved.get) or each)[-1] for each in formulas]
    sums = [Counter(each) for each in found if each is not None]
    return (sums, list(map(size_of_loop, nest))) if len(sums) == len(found) else None


def _start(span: Span) -> ir.Value:
    """A negative one counts from the end, as in PyTorch and ONNX."""
    zero = building.number(0)
    if span.position is None and span.offset == 0 and span.size == span.room:
        return zero
    start, room = building.number(span.offset), building.index(span.room)
    if span.position is not None:
        start = building.add(evaluate_index(span.position), start)
    is_negative = building.compare("slt", start, zero)
    start = building.select(is_negative, building.add(start, room), start)
    building.require(building.fits(start, building.index(span.size), room), _OUTSIDE)
    return start
