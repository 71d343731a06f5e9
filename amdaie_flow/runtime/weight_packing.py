"""Packs a matrix of weights in the blocks of `amdaie_passes.weight_formats`.

It goes through a few rows at a time, so that no wide copy of the whole matrix is ever made.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.integers import ceil_div
from amdaie_passes.weight_formats import SLAB_DEPTH, BlockFloatFormat, CodeFormat, Offset

_Bytes = NDArray[np.uint8]
_Halves = NDArray[np.uint16]
_T = TypeVar("_T", bound=np.generic)

_ROWS_AT_ONCE = 128
_BFP16_GROUP = 8


def pack_codes(
    codes: _Bytes,
    scales: _Halves,
    offsets: _Halves,
    outputs: int,
    depth: int,
    group: int,
    packed_axis: int,
    high_nibble_first: int,
    *fields: int,
) -> _Bytes:
    """The arguments are those of `amdaie.dequantize`, and then the fields of its format.

    Nothing is rounded. Where the format has no offsets, `offsets` is not read.
    """
    format = CodeFormat(fields[0], fields[1], bool(fields[2]), Offset(fields[3]))
    strips, blocks = ceil_div(outputs, format.columns), ceil_div(depth, format.depth)
    packed = np.zeros((strips, blocks, format.block_bytes), np.uint8)
    groups = np.arange(blocks) * format.depth // group
    shifts = (4, 0) if high_nibble_first else (0, 4)
    for first in range(0, outputs, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, outputs - first)
        rows = _code_rows(codes, first, count, packed_axis, shifts)[:count, :depth]
        pieces = [_slabs(_padded(rows ^ np.uint8(format.bias), format, format.depth), format)]
        for numbers in (scales, offsets)[: 1 + (format.offset != Offset.NONE)]:
            whole = np.broadcast_to(numbers, (outputs, ceil_div(depth, group)))
            header = _padded(whole[first : first + count, groups], format, 1)
            by_block = header.reshape(-1, format.columns, blocks).transpose(0, 2, 1)
            pieces.append(np.ascontiguousarray(by_block).view(np.uint8))
        packed[first // format.columns :][: len(pieces[0])] = np.concatenate(pieces, axis=2)
    return packed


def pack_block_floats(weights: _Halves) -> _Bytes:
    """Round whole blocks of bf16 to bfp16, just as a core would: to nearest, ties to even."""
    format = BlockFloatFormat()
    strips, blocks = len(weights) // format.columns, weights.shape[1] // format.depth
    packed = np.empty((strips, blocks, format.block_bytes), np.uint8)
    for first in range(0, len(weights), _ROWS_AT_ONCE):
        rows = weights[first : first + _ROWS_AT_ONCE]
        groups = rows.reshape(
            -1, format.columns, blocks, format.depth // _BFP16_GROUP, _BFP16_GROUP
        )
        pieces = _to_bfp16(np.ascontiguousarray(groups.transpose(0, 2, 3, 1, 4)))
        flat = [piece.astype(np.uint8).reshape(len(groups), blocks, -1) for piece in pieces]
        packed[first // format.columns :][: len(groups)] = np.concatenate(flat, axis=2)
    return packed


def _code_rows(
    codes: _Bytes, first: int, count: int, packed_axis: int, shifts: tuple[int, int]
) -> _Bytes:
    """Give each code a byte. One of 4 bits has its low nibble."""
    if packed_axis == 0:
        first, count = first // 2, ceil_div(count, 2)
    rows = codes[first : first + count]
    if packed_axis < 0:
        return rows
    pairs = np.stack([rows >> shift for shift in shifts], axis=packed_axis + 1)
    return pairs.reshape(len(rows) * (2 - packed_axis), -1)


def _slabs(codes: _Bytes, format: CodeFormat) -> _Bytes:
    planes = [codes >> 4 * plane & 15 for plane in range(format.planes)]
    pairs = np.stack([plane[::2] | plane[1::2] << 4 for plane in planes])
    strips, blocks = len(codes) // format.columns, codes.shape[1] // format.depth
    split = pairs.reshape(format.planes, strips, format.columns // 2, blocks, -1, SLAB_DEPTH)
    return split.transpose(1, 3, 4, 0, 5, 2).reshape(strips, blocks, -1)


def _padded(matrix: NDArray[_T], format: CodeFormat, depth: int) -> NDArray[_T]:
    rows, columns = matrix.shape
    return np.pad(matrix, ((0, -rows % format.columns), (0, -columns % depth)))


def _to_bfp16(groups: _Halves) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Return the mantissas, and the exponent that each group on the last axis shares."""
    exponents = (groups >> 7 & 0xFF).astype(np.int16)
    magnitudes = np.where(exponents, groups & 0x7F | 0x80, 0).astype(np.float32)
    values = np.where(groups >> 15, -magnitudes, magnitudes)
    # A value that rounds up to 128 by itself needs the next exponent, but -128 fits.
    shared = np.minimum((exponents + (values == 255)).max(axis=-1, keepdims=True), 0xFF)
    return np.rint(np.ldexp(values, exponents - shared - 1)).astype(np.int16), shared
