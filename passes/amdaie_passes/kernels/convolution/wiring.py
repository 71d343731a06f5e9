"""These are a convolution's cores, streams and buffers.

Both inputs travel as plain bytes, whatever their type. So the epilogue's operands can follow on the
same connections: those for each pixel as patches, and those for each channel in the header.
"""

import numpy as np
from xdsl.dialects.builtin import i8

from amdaie_passes.control.filters import PIXEL_BYTES, row_bytes, table_bytes
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.tile import (
    BY_COLUMN,
    Buffer,
    Grid,
    Operand,
    PerPlan,
    Stream,
    Wiring,
    output_stream,
    strips,
)

_OBJECTS_AHEAD = 4
"""A memory tile holds this many objects of an input, which covers the firmware's pauses."""


def wiring(convolution: Convolution, plan: ConvolutionPlan) -> Wiring:
    grid, mac = Grid({"m": plan.columns, "n": plan.rows}, plan.rows), convolution.mac
    (height, width), m, n = plan.patch, plan.m, plan.n

    def of_bytes(name: str, size: PerPlan, depth: PerPlan, axis: str) -> Stream:
        tile = Buffer(name, i8, (size,), depth)
        return Stream(tile, (size,), (axis,), depth=_OBJECTS_AHEAD, separate=(axis,))

    inputs = [
        of_bytes("patch", height * width * PIXEL_BYTES, plan.patch_depth, "m"),
        of_bytes("filter", n * PIXEL_BYTES, 2, "n"),
    ]
    leaving = plan.result_strips, m, mac.n
    output = output_stream("result", grid, leaving, n, plan.result_bytes, separate=BY_COLUMN)
    private = [
        strips("accumulator", convolution.accumulator_type, m, n, mac.n),
        Buffer("header", i8, (plan.header_bytes,)),
        Buffer("tiles", i8, (plan.tile_bytes,)),
        Buffer("set_aside", i8, (n * PIXEL_BYTES,), depth=plan.takes_turns),
    ]
    return Wiring(grid, inputs, output, private, plan.stack_bytes)


def header_offsets(convolution: Convolution, plan: ConvolutionPlan) -> list[PerPlan]:
    """Say where each operand for each channel starts in the header, and then where that ends."""
    offsets = [table_bytes(convolution.axes)]
    for operand in convolution.row_operands:
        offsets.append(offsets[-1] + row_bytes(plan.n, convolution.mac.n, operand.element_bytes))
    return offsets


def tile_bytes(convolution: Convolution, plan: ConvolutionPlan) -> PerPlan:
    """The windows are done with before the epilogue's operands arrive."""
    operands = sum(plan.m * plan.n * each.element_bytes for each in convolution.tile_operands)
    return np.maximum(plan.patch[0] * plan.width * PIXEL_BYTES, operands)


def result_objects(convolution: Convolution, plan: ConvolutionPlan, result: Operand) -> PerPlan:
    return plan.m * plan.n * result.element_bytes // plan.result_object_bytes(convolution.mac.n)


def chunks(convolution: Convolution, plan: ConvolutionPlan) -> PerPlan:
    """Count the patches that a column gets for each group of taps."""
    whole = ceil_div(convolution.channels, convolution.chunk)
    if not convolution.is_depthwise:
        return whole
    # A core takes the filter's objects with its own chunks, so only a pool can leave some out.
    in_wave = plan.wave_channels // convolution.chunk
    return in_wave if convolution.filters else np.minimum(whole, in_wave)


def own_chunks(operand: Operand, plan: ConvolutionPlan) -> PerPlan:
    """Count the chunks that hold one core's channels."""
    return plan.n * operand.element_bytes // PIXEL_BYTES


def operand_chunks(convolution: Convolution, plan: ConvolutionPlan) -> PerPlan:
    """Count the patches that a column gets of the epilogue's operands."""
    return plan.rows * sum(own_chunks(operand, plan) for operand in convolution.tile_operands)
