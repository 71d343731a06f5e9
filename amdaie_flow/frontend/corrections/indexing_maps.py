"""Rewrites the kinds of indexing map on which IREE fails. Each op reads the same elements.

A pool with a single window may leave its input's end unread, which is now sliced off. Padding by
reflection reads at `size - 1 - i`, and now reads a reversed operand at `i`. An operand
that is read at a quotient or a remainder, as the scales of groups are, is now gathered first.
"""

from iree.compiler import ir
from iree.compiler.dialects import tensor

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import loop_sizes
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    loops_in,
    nested_ops,
    shape_of,
)


def simplify_indexing_maps(module: ir.Operation) -> None:
    for op in list(filter(None, map(Structured.of, nested_ops(module)))):
        for place in (place for place in range(op.input_count) if op.loops[place] is None):
            with building.before(op.op):
                _drop_unread_end(op, place)
                if op.op.name == "linalg.generic":
                    _read_forwards(op, place)
                    _gather_divided(op, place)


def _drop_unread_end(op: Structured, place: int) -> None:
    """Without its loops of one iteration, an index may be a lone loop, whose size must match."""
    sizes = [
        next((shape_of(value)[axis] for value, axis in op.bounds(loop)), None)
        for loop in range(op.loop_count)
    ]
    simple, zero = op.maps[place], ir.AffineConstantExpr.get(0)
    for loop in (loop for loop, size in enumerate(sizes) if size == 1):
        simple = simple.replace(ir.AffineDimExpr.get(loop), zero, op.loop_count, 0)
    shape = list(shape_of(operand := op.operands[place]))
    for axis, index in enumerate(simple.results):
        if isinstance(index, ir.AffineDimExpr) and shape[axis] is not None:
            shape[axis] = sizes[index.position] or shape[axis]
    if tuple(shape) != shape_of(operand):
        op.op.operands[place] = _start_of(operand, shape)


def _read_forwards(op: Structured, place: int) -> None:
    indices, maps = list(op.maps[place].results), list(op.op.attributes["indexing_maps"])
    for axis, size in enumerate(shape_of(op.operands[place])):
        for loop in range(op.loop_count):
            forwards = ir.AffineDimExpr.get(loop)
            spans = {shape_of(value)[each] for value, each in op.bounds(loop)}
            if size and size in spans and indices[axis] == forwards * -1 + (size - 1):
                indices[axis] = forwards
                op.op.operands[place] = _reversed(op.operands[place], axis, size)
    maps[place] = ir.AffineMapAttr.get(ir.AffineMap.get(op.loop_count, 0, indices))
    op.op.attributes["indexing_maps"] = ir.ArrayAttr.get(maps)


def _gather_divided(op: Structured, place: int) -> None:
    indices, source = list(op.maps[place].results), op.operands[place]
    if not any(map(_divides, indices)):
        return
    loops = sorted(set().union(*map(loops_in, indices)))

    def body(element: ir.Value) -> ir.Value:
        at = [
            building.loop_index(loops.index(loop)) if loop in loops else building.number(0)
            for loop in range(op.loop_count)
        ]
        maps = (ir.AffineMapAttr.get(ir.AffineMap.get(op.loop_count, 0, [x])) for x in indices)
        where = [building.make("affine.apply", "index", *at, map=each) for each in maps]
        return building.make("tensor.extract", element.type, source, *where)

    output = building.empty([loop_sizes(op)[loop] for loop in loops], element_type(source))
    op.op.operands[place] = building.generic(
        [output], [ir.AffineMap.get_identity(len(loops))], body
    )
    maps = list(op.op.attributes["indexing_maps"])
    maps[place] = ir.AffineMapAttr.get(building.indexing_map(op.loop_count, tuple(loops)))
    op.op.attributes["indexing_maps"] = ir.ArrayAttr.get(maps)


def _divides(index: ir.AffineExpr) -> bool:
    if isinstance(index, ir.AffineAddExpr | ir.AffineMulExpr):
        return _divides(index.lhs) or _divides(index.rhs)
    return isinstance(index, ir.AffineBinaryExpr)


def _reversed(value: ir.Value, axis: int, size: int) -> ir.Value:
    def body(element: ir.Value) -> ir.Value:
        indices = list(map(building.loop_index, range(value.type.rank)))
        last = building.number(size - 1)
        indices[axis] = building.make("arith.subi", "index", last, indices[axis])
        return building.make("tensor.extract", element.type, value, *indices)

    output = building.empty_like(value, element_type(value))
    return building.generic([output], [ir.AffineMap.get_identity(value.type.rank)], body)


def _start_of(value: ir.Value, shape: list[int | None]) -> ir.Value:
    result = building.tensor_type(shape, element_type(value))
    dynamic = [building.dimension_size(value, x) for x, size in enumerate(shape) if size is None]
    zeros, ones = [0] * len(shape), [1] * len(shape)
    return tensor.extract_slice(result, value, [], dynamic, [], zeros, result.shape, ones)
