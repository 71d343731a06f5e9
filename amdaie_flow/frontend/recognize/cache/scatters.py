"""Turns a scatter that writes one block, as an append to a KV cache does, into an update.

%new = scatter %keys at (0, iota, %position + iota, iota) into %cache

assert 0 <= %position <= rows(%cache) - rows(%keys)
%new = tensor.insert_slice %keys into %cache[0, 0, %position, 0]
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product as combinations

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate_index
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, constant, product, sizes_of
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.reading.linear import linear_steps, positions
from amdaie_flow.frontend.reading.nest import loop_nest, moves_along, size_of_loop
from amdaie_flow.frontend.reading.structured import ops_in, producer, shape_of
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import Run, View

_MAX_BLOCKS = 8
_OUTSIDE = "an index lies outside the tensor that it writes; is the cache full?"


@dataclass(frozen=True)
class Span:
    """A block has `size` elements along an axis of `room`, from `position + offset`."""

    position: Formula | None
    offset: int
    size: Extent
    room: Extent
    is_one_of_several: bool = False
    """The scatter has a block for each of a few positions along this axis."""


def scattered_updates(scatter: ir.Operation) -> ir.Value | None:
    """Makes the updates that stand for it: one, or one for each of a few unrelated positions."""
    if not (blocks := written_blocks(scatter)):
        return None
    updates, _, value = scatter.operands
    sizes = [span.size for span in blocks[0]]
    if len(blocks) == 1:
        return building.updated(value, building.reshaped(updates, sizes), [*map(_start, blocks[0])])
    axis = next(n for n, span in enumerate(blocks[0]) if span.is_one_of_several)
    stacked = building.reshaped(updates, [*sizes[:axis], constant(len(blocks)), *sizes[axis + 1 :]])
    for number, spans in enumerate(blocks):
        corner = [building.number(number * (n == axis)) for n in range(len(sizes))]
        block = building.sliced(stacked, corner, sizes)
        value = building.updated(value, block, list(map(_start, spans)))
    return value


def written_blocks(op: ir.Operation | None) -> list[list[Span]]:
    """Gives each block a span for each axis, if the op is a scatter that overwrites in order."""
    if op is None or op.name != "iree_linalg_ext.scatter" or len(op.operands) != 3:
        return []
    body = op.regions[0].blocks[0]
    if not len(op.results) or list(ops_in(body)[-1].operands) != [body.arguments[0]]:
        return []
    updates, indices, target = op.operands
    axes, rooms = list(op.attributes["dimension_map"]), sizes_of(target)
    rank = indices.type.rank - 1
    if axes != sorted(axes) or rank < 1 or shape_of(indices)[-1] != len(axes):
        return []
    if (found := _columns(indices, product(sizes_of(updates)[:rank]))) is None:
        return []
    columns, loops = found
    window = sizes_of(updates)[rank:]
    window = [*[ONE] * (len(rooms) - len(window)), *window]
    choices = [[Span(None, 0, size, room)] for size, room in zip(window, rooms, strict=True)]
    walked: list[int] = []
    for axis, column in zip(axes, columns, strict=True):
        own = [n for n in range(len(loops)) if any(moves_along(x, [n]) for x in column.views)]
        # The loops come before the window in the updates, so they must in the target.
        if len(own) > 1 or (own and any(size != ONE for size in window[: axis + 1])):
            return []
        whole = Span(None, 0, loops[own[0]] if own else window[axis], rooms[axis])
        choices[axis] = _spans(column, own, whole)
        walked += own
    if walked != list(range(len(loops))) or sum(len(each) > 1 for each in choices) > 1:
        return []
    return list(map(list, combinations(*choices)))


def _spans(column: Formula, loops: Sequence[int], whole: Span) -> list[Span]:
    """Gives one if the column counts up along its loop, if any, or else one for each index."""
    if (terms := linear_steps(column)[-1]) is not None:
        offset, position = terms.pop(ONE, 0), next(iter(positions(terms)), None)
        if terms == Counter([*loops, *filter(None, [position])]):
            return [replace(whole, position=position, offset=offset)]
    if not loops or (count := whole.size.static) is None or count > _MAX_BLOCKS:
        return []
    one = replace(whole, size=ONE, is_one_of_several=True)
    parts = (column.map_views(partial(_at, loops[0], index)) or column for index in range(count))
    spans = [span for part in parts for span in _spans(part, (), one)]
    return spans if len(spans) == count else []


def _at(loop: int, index: int, view: View) -> View:
    (run,) = view.dimensions[loop]
    dimensions = (*view.dimensions[:loop], (Run(ONE, ZERO),), *view.dimensions[loop + 1 :])
    return replace(view, dimensions=dimensions).shifted(run.stride * constant(index))


def _columns(indices: ir.Value, count: Extent) -> tuple[list[Formula], list[Extent]] | None:
    """Gives each column over the loops that walk the `count` updates in order, and their sizes."""
    tracer, concat = Tracer(lambda _: True, positions=True), producer(indices)
    columns = [indices]
    if concat is not None and concat.name == "tensor.concat":
        columns = list(concat.operands)
    if len(columns) != shape_of(indices)[-1] or any(shape_of(x)[-1] != 1 for x in columns):
        return None
    formulas = list(map(tracer.trace, columns))
    views = [View.whole(columns[0]), *(view for each in formulas for view in each.views)]
    if (nest := loop_nest([_with_count(view, count) for view in views])) is None:
        return None
    moved = {
        view: replace(view, dimensions=tuple((loop[place],) for loop in nest))
        for place, view in enumerate(views)
    }
    return [each.map_views(moved.get) or each for each in formulas], list(map(size_of_loop, nest))


def _with_count(view: View, count: Extent) -> View:
    """The columns are equally long, though an importer may work each length out in its own way."""
    runs = [run for dimension in view.dimensions for run in dimension]
    dynamic = [place for place, run in enumerate(runs) if run.size.static is None]
    if len(dynamic) == 1 and count.static is None:
        size, stride = runs[dynamic[0]]
        runs[dynamic[0]] = Run(size * count / product(view.sizes), stride)
    return replace(view, dimensions=(tuple(runs),)).collapse([[0]])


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
