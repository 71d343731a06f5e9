"""Lowers `amdaie.window`.

Each pixel is one vector, so any shift of the rectangle is aligned. Selects put in the padding, and
shuffles turn a few pixels at a time into the strips that the MACs read.
"""

from xdsl.ir import Operation

from amdaie_flow.codegen.elementwise.vector_math.packed import LEAST_BITS, Packed, unweave
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.types import I32, Value, bits_of, constant, vector_of_bits
from amdaie_flow.codegen.lowering.scope import Lowering, MemRef, Scope, UnsupportedError
from amdaie_passes.dialects.amdaie import WindowOp

_PIXEL_BYTES = VECTOR_BITS // 8
_PIXELS_PER_TRIP = 4
_MASK_LANES = 32


def _window(scope: Scope, op: WindowOp) -> None:
    builder, width = scope.builder, op.width.value.data
    patch, tile = scope.memref(op.patch), scope.memref(op.tile)
    _check(patch, tile, width)
    y, x, rows, columns, size, fill = map(scope.value, op.operands[2:])
    strips, pixels, strip_width = tile.sizes
    item_bits, pitch = strip_width * bits_of(tile.element), patch.sizes[1] * _PIXEL_BYTES
    lanes, filling = _first_lanes(builder, size), splat(builder, fill)
    rows, columns = _at_least(builder, rows, 0), _at_least(builder, columns, 0)

    with counted_loop(builder, width // _PIXELS_PER_TRIP) as across:
        left = builder.binary("add", x, builder.binary("mul", across.index, _PIXELS_PER_TRIP))
        masks = [
            _only_below(builder, lanes, builder.binary("add", left, pixel), columns)
            for pixel in range(_PIXELS_PER_TRIP)
        ]
        # Padding on the left reads a few pixels before the row. The stack lies before every buffer.
        first = _at_least(builder, left, 1 - _PIXELS_PER_TRIP)
        source = builder.indexed(patch.address, first, _PIXEL_BYTES)
        target = across.walk(tile.address, _PIXELS_PER_TRIP * item_bits // 8)
        with counted_loop(builder, pixels // width) as down:
            row = builder.binary("add", y, down.index)
            start = builder.indexed(source, _at_least(builder, row, 0), pitch)
            vectors = tuple(
                builder.intrinsic(
                    "vsel16",
                    filling,
                    builder.load(vector_of_bits(VECTOR_BITS, I32), start + pixel * _PIXEL_BYTES),
                    _only_below(builder, mask, row, rows),
                )
                for pixel, mask in enumerate(masks)
            )
            run = Packed(builder, vectors, _PIXELS_PER_TRIP * VECTOR_BITS)
            address = down.walk(target, width * item_bits // 8)
            for strip, part in enumerate(unweave(run, strips, item_bits)):
                part.store(address + strip * pixels * item_bits // 8)


def _check(patch: MemRef, tile: MemRef, width: int) -> None:
    if any(len(each.sizes) != 3 or not each.is_contiguous for each in (patch, tile)):
        raise UnsupportedError("the patch and the tile must be contiguous, and of rank 3")
    (height, pitch, channels), (strips, pixels, strip_width) = patch.sizes, tile.sizes
    if patch.element != tile.element or channels != strips * strip_width:
        raise UnsupportedError("the patch and the tile must have the same channels")
    bits = bits_of(patch.element)
    if channels * bits != VECTOR_BITS or _PIXELS_PER_TRIP * strip_width * bits < LEAST_BITS:
        raise UnsupportedError(f"a pixel must have {_PIXEL_BYTES} bytes, and a strip 4 or more")
    if not 0 < width <= pitch or width % _PIXELS_PER_TRIP:
        raise UnsupportedError(f"the width must be a multiple of 4, up to {pitch}")
    if pixels % width or not 0 < pixels <= height * width:
        raise UnsupportedError(f"the tile must hold from 1 to {height} whole rows of {width}")


def _first_lanes(builder: Builder, size: Value) -> Value:
    """Return a mask of the 16-bit lanes that hold the first `size` bytes, of at least one."""
    lanes = builder.binary("lshr", builder.binary("add", size, 1), 1)
    spare = _at_least(builder, builder.binary("sub", constant(I32, _MASK_LANES), lanes), 0)
    return builder.binary("lshr", constant(I32, -1), spare)


def _only_below(builder: Builder, mask: Value, index: Value, limit: Value) -> Value:
    """Clear the mask unless the index is from 0 up to `limit`, which is not negative."""
    return builder.select(builder.compare("ult", index, limit), mask, 0)


def _at_least(builder: Builder, value: Value, least: int) -> Value:
    return builder.select(builder.compare("sgt", value, least), value, least)


LOWERINGS: dict[type[Operation], Lowering] = {WindowOp: _window}
