"""Rewrites convolutions whose windows do not overlap as matmuls, if a module has no others.

A transformer's patch embedding then shares the configuration of its other matmuls.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.extent import constant, sizes_of
from amdaie_flow.frontend.reading.structured import Structured, producer, shape_of
from amdaie_flow.frontend.recognize.convolution.loops import Loops
from amdaie_flow.frontend.recognize.convolution.recognizer import is_convolution


def rewrite_patch_embeddings(placement: Placement) -> None:
    ops = [op for op in map(Structured.of, placement.ops()) if op and is_convolution(op)]
    found = list(filter(None, map(_tiling_loops, ops)))
    for loops in found if len(found) == len(ops) else ():
        with building.before(loops.op.op):
            _rewrite(loops)


def _tiling_loops(op: Structured) -> Loops | None:
    """Gives its loops, if its windows cover the image once."""
    try:
        if op.input_count < 2 or None in op.loops[1:] or any(map(shape_of, op.operands[2:-1])):
            return None
        loops, shape = Loops.of(op, 0, 1), shape_of(op.operands[0])
        for axis in loops.axes:
            taps, outputs = loops.size(axis.tap), loops.size(axis.output)
            is_tiled = axis.stride == taps and (taps == 1 or axis.dilation == 1)
            if axis.dimension is not None and not (
                is_tiled and shape[axis.dimension] == outputs * taps
            ):
                return None
    except Refusal:
        return None
    source = producer(op.operands[0])
    return None if source is not None and source.name == "tensor.pad" else loops


def _rewrite(loops: Loops) -> None:
    op, axes = loops.op, {axis.dimension: axis for axis in loops.axes}
    image, sizes = op.operands[0], []
    indices: list[ir.AffineExpr] = []
    for dimension, (size, index) in enumerate(
        zip(sizes_of(image), op.maps[0].results, strict=True)
    ):
        if axis := axes.get(dimension):
            own = [loop for loop in (axis.output, axis.tap) if loop is not None]
            sizes.append([constant(loops.size(loop)) for loop in own])
            indices += map(ir.AffineDimExpr.get, own)
        else:
            sizes.append([size])
            indices.append(index)
    operands = [building.expanded(image, sizes), *op.operands[1:]]
    maps = [ir.AffineMap.get(op.loop_count, 0, indices), *op.maps[1:]]

    def body(*elements: ir.Value) -> ir.Value:
        return building.recompute(op, op.yielded[0], range(len(operands)), elements)

    op.replace_by([building.generic(operands, maps, body, op.reduction_loops)])
