"""A core cuts windows out of a patch, and adds each tap to its accumulator."""

from collections.abc import Sequence
from functools import cache

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, MemRefType, f32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, SSAValue

from amdaie_passes.building import Number, Writer, memref_type, type_of
from amdaie_passes.control.filters import DEPTHWISE_STRIP, PIXEL_BYTES, ROW_LANES, Entry, Word
from amdaie_passes.dialects.amdaie import Level, WindowOp
from amdaie_passes.kernels.convolution.header import Y_AXIS, Header
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Core, routines, strips


def tile_type(convolution: Convolution, plan: ConvolutionPlan) -> MemRefType:
    """The tile has all the rows of a patch, but is only as wide as the output's."""
    width = DEPTHWISE_STRIP if convolution.is_depthwise else convolution.mac.k
    pixels = plan.patch[0] * plan.width
    return strips("tile", convolution.element_type, pixels, convolution.chunk, width).type


def cut_window(
    core: Core, patch: SSAValue, tile: SSAValue, plan: ConvolutionPlan, numbers: Sequence[SSAValue]
) -> None:
    """`numbers` are the other operands of `amdaie.window`."""
    (count, _, width), element = type_of(tile).get_shape(), type_of(tile).element_type
    pixels = core.view(patch, memref_type(element, (*plan.patch, count * width), Level.L1))
    core.run(WindowOp, pixels, tile, *numbers, width=IntegerAttr(plan.width, i64))


def add_product(
    core: Core,
    convolution: Convolution,
    plan: ConvolutionPlan,
    tile: SSAValue,
    weights: SSAValue,
    sums: SSAValue,
    row: Polynomial,
    is_first: SSAValue,
) -> None:
    """Multiply the tile's pixels from one of its rows on."""
    (count, pixels, k), mac = type_of(tile).get_shape(), convolution.mac
    shape = 1, count, plan.m // mac.m, mac.m, k
    lhs = core.slice(
        tile, shape, (count * pixels * k, pixels * k, mac.m * k, k, 1), row * (plan.width * k)
    )
    rhs = strips("filter", convolution.element_type, convolution.chunk, plan.n, mac.n)
    core.matmul(
        "matmul", convolution.microkernel, lhs, core.view(weights, rhs.type), sums, is_first
    )


def add_depthwise(
    header: Header,
    convolution: Convolution,
    plan: ConvolutionPlan,
    tile: SSAValue,
    weights: SSAValue | None,
    sums: SSAValue,
    group_y: Number,
    chunk: Number,
) -> None:
    """Add one column of the window's taps, each to its own channel. A pool has no `weights`."""
    core, (count, pixels, width), n = header.core, type_of(tile).get_shape(), convolution.mac.n
    element, signs = convolution.element_type, convolution.microkernel.is_unsigned
    is_unsigned = signs[: 1 + (weights is not None)]
    scalar = _tap(element, convolution.accumulator_type, is_unsigned, bool(convolution.op.maximum))
    own = core.part(sums, (convolution.chunk // n, plan.m, n), header.own_chunk(chunk))
    row = strips("filter", element, ROW_LANES // width, convolution.chunk, width).type
    with core.loop(0, header.of_group(Entry.TAPS, Y_AXIS, group_y), "tap_y") as tap_y:
        start = header[Word.SPACING + Y_AXIS] * tap_y * (plan.width * width)
        factors = [core.slice(tile, (count, plan.m, width), (pixels * width, width, 1), start)]
        if weights is not None:
            offset = Polynomial.of(tap_y) * (ROW_LANES // width * PIXEL_BYTES)
            factors.append(core.view(weights, row, offset))
        core.map("tap", scalar, [*factors, own], own)


@cache
def _tap(
    element: Attribute, wide: Attribute, is_unsigned: Sequence[bool], is_maximum: bool
) -> Block:
    """Return the body that adds one tap to a depthwise sum. `is_unsigned` has each factor's."""
    block = Block(arg_types=[*[element] * len(is_unsigned), wide, wide])
    writer, is_float = Writer(block), wide == f32
    factors = zip(block.args, is_unsigned, strict=False)
    term, *weights = (routines.widened(writer, *factor, wide) for factor in factors)
    for weight in weights:
        term = writer.value((arith.MulfOp if is_float else arith.MuliOp)(term, weight))
    add, maximum = (arith.AddfOp, arith.MaximumfOp) if is_float else (arith.AddiOp, arith.MaxSIOp)
    writer.add(YieldOp(writer.value((maximum if is_maximum else add)(block.args[-2], term))))
    return block
