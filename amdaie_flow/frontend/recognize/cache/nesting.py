"""Undoes how exporters write to a part of a tensor, as in `cache[layer, :, position] = keys`.

They take the layer out, update it, and put all of it back, by an update or by a select.
"""

from typing import NamedTuple

from iree.compiler import ir
from iree.compiler.dialects.arith import CmpIPredicate

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import ONE, Extent, mixed_extents, sizes_of
from amdaie_flow.frontend.reading.formula import Apply, Constant, Position
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.structured import Structured, element_type, producer, shape_of
from amdaie_flow.frontend.reading.trace import Tracer, view_of
from amdaie_flow.frontend.reading.view import View


class _Window(NamedTuple):
    offsets: list[Extent]
    sizes: list[Extent]

    @staticmethod
    def of(update: ir.Operation | None) -> "_Window | None":
        if update is None or update.name != "tensor.insert_slice":
            return None
        dynamic = iter(list(update.operands)[2:])
        offsets, sizes, steps = (
            mixed_extents(update.attributes[f"static_{name}"], dynamic)
            for name in ("offsets", "sizes", "strides")
        )
        return _Window(offsets, sizes) if set(steps) == {ONE} else None


def selected_update(op: ir.Operation) -> ir.Value | None:
    """Makes an update of `select(index == constant, new, old)`, if `new` lacks that dimension."""
    select = Structured.of(op)
    if select is None or [each.name for each in select.scalars[:-1]] != ["arith.select"]:
        return None
    if not select.is_elementwise or select.yielded != [select.scalars[0].result]:
        return None
    test, new, old = map(select.operand_behind, select.scalars[0].operands)
    whole = tuple(range(select.loop_count))
    if test is None or new is None or old is None:
        return None
    if {select.loops[each] for each in (new, old, -1)} != {whole}:
        return None
    if (found := _tested_index(select, test)) is None:
        return None
    (axis, index), sizes = found, sizes_of(op.result)
    view, sizes[axis] = view_of(select.operands[new]), ONE
    rest = view.select([n for n in whole if n != axis])
    if not shape_of(view.root) or not _same_elements(rest, View.whole(view.root)):
        return None
    offsets = [building.number(index * (n == axis)) for n in whole]
    return building.updated(select.operands[old], building.reshaped(view.root, sizes), offsets)


def _tested_index(select: Structured, operand: int) -> tuple[int, int] | None:
    """Gives a dimension and the one index along it at which the operand is true."""
    tracer = Tracer(lambda op: element_type(op.op.results[0]).startswith("i"), positions=True)
    match tracer.operand(select, operand).steps:
        case (
            Position(view=view),
            Apply("i64", "arith.index_cast"),
            Constant(value=index),
            Apply(_, "arith.cmpi", (1, 2), CmpIPredicate.eq),
        ) if not view.offset:
            for axis, (run, *others) in enumerate(view.dimensions):
                rest = (n for n in range(len(view.dimensions)) if n != axis)
                is_index = run.stride == ONE and not others and not moves_along(view, rest)
                if is_index and 0 <= index < (run.size.static or 0):
                    return axis, int(index)
    return None


def direct_update(outer: ir.Operation | None) -> ir.Value | None:
    """Makes one update, if `outer` puts back the very part that an inner update started from."""
    if outer is None or (window := _Window.of(outer)) is None:
        return None
    part, target = view_of(outer.operands[0]), outer.operands[1]
    inner = producer(part.root)
    if inner is None or (within := _Window.of(inner)) is None:
        return None
    taken = view_of(target).slice(*window, [ONE] * len(window.sizes))
    if taken is None or not _same_elements(taken, view_of(inner.operands[1])):
        return None
    if not _same_elements(part, View.whole(part.root)) or not shape_of(inner.operands[0]):
        return None
    offsets, sizes = list(map(building.index, window.offsets)), list(window.sizes)
    axes = [axis for axis, size in enumerate(window.sizes) if size != ONE]
    spans = zip(*within, sizes_of(part.root), strict=True)
    for axis, (offset, size, _) in zip(axes, (x for x in spans if x[2] != ONE), strict=True):
        offsets[axis] = _sum(window.offsets[axis], offset)
        sizes[axis] = size
    return building.updated(target, building.reshaped(inner.operands[0], sizes), offsets)


def _sum(first: Extent, second: Extent) -> ir.Value:
    if first.static is not None and second.static is not None:
        return building.number(first.static + second.static)
    return building.add(building.index(first), building.index(second))


def _same_elements(first: View, second: View) -> bool:
    """Tells whether they differ only in dimensions of size 1."""
    first, second = (
        view.select([n for n, size in enumerate(view.sizes) if size != ONE]).shifted()
        for view in (first, second)
    )
    return first == second
