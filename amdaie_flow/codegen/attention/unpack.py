"""Makes a tile of keys or values: each is a codebook's entry times its block's scale.

No instruction permutes a vector by indices, so a tree of selects looks the codes up.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from amdaie_flow.codegen.attention.codes import (
    PATCH_COLUMNS,
    PATCH_ROWS,
    Bits,
    four_bit_patch,
    three_bit_patch,
)
from amdaie_flow.codegen.attention.tiles import Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, unweave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import Grid, Loop, counted_loop, grid_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.types import I16, I32, Value, constant

_LANES = VECTOR_BITS // 16
_VECTOR_BYTES = VECTOR_BITS // 8
_VECTOR_COLUMNS = _LANES // PATCH_ROWS
_BF16_BYTES = 2


class Quantised(NamedTuple):
    codes: Address
    code_stride: int
    """The codes of two rows lie this many bytes apart."""
    bits: int
    codebook: Address
    scales: Address
    """This points at the scale of the first block of the first row."""
    scale_stride: int
    """The scales of two rows lie this many bytes apart."""
    blocks: int
    keys: Value
    """This many rows are in use. The others become zeros."""


class _Matrix(NamedTuple):
    """Its columns lie some bits apart, and its rows some bytes."""

    address: Address
    column_bits: int
    row_bytes: int

    def across(self, loop: Loop, columns: int) -> "_Matrix":
        return self._replace(address=loop.walk(self.address, columns * self.column_bits // 8))

    def patch(self, grid: Grid) -> list[Address]:
        """Return the start of each row of this trip's patch."""
        strides = PATCH_COLUMNS * self.column_bits // 8, PATCH_ROWS * self.row_bytes
        start = grid.walk(self.address, *strides)
        return [start + row * self.row_bytes for row in range(PATCH_ROWS)]


def stack_bytes(bits: int) -> int:
    return _VECTOR_BYTES << bits


def emit_unpack(source: Quantised, tile: Strips) -> None:
    builder, columns = tile.builder, tile.count * tile.width // source.blocks
    table = _spread_codebook(builder, source)
    with counted_loop(builder, source.blocks) as block:
        planes = [plane.across(block, columns) for plane in _planes(source, tile)]
        scales = _Matrix(block.walk(source.scales, _BF16_BYTES), 0, source.scale_stride)
        output = _Matrix(tile.address, 16 * tile.rows, _BF16_BYTES * tile.width)
        output, lanes = output.across(block, columns), Lanes(builder, _LANES)
        counts = columns // PATCH_COLUMNS, tile.rows // PATCH_ROWS
        # A trip is too long to be pipelined, and in any other order it would spill.
        with grid_loop(builder, *counts, keeps_order=True) as grid:
            first_row = builder.binary("mul", grid.inner_index, PATCH_ROWS)
            rows_left = builder.binary("sub", source.keys, first_row)
            rows = [plane.patch(grid) for plane in planes]
            patch = (four_bit_patch if source.bits == 4 else three_bit_patch)(lanes, *rows)
            scale = _scales(lanes, scales.patch(grid), rows_left)
            values = [
                dot([(Floats(entries), scale)]).to_bf16().bits
                for pair in zip(patch, patch, strict=True)
                for entries in _looked_up(lanes, table, pair)
            ]
            _store(values, tile, output.patch(grid)[0])


def _planes(source: Quantised, tile: Strips) -> list[_Matrix]:
    codes, stride, columns = source.codes, source.code_stride, tile.count * tile.width
    if source.bits == 4:
        return [_Matrix(codes, 4, stride)]
    return [_Matrix(codes, 2, stride), _Matrix(codes + columns // 4, 1, stride)]


def _spread_codebook(builder: Builder, source: Quantised) -> Address:
    """Put a vector of each entry on the stack, since there are not enough registers."""
    table = builder.scratch(stack_bytes(source.bits))
    with counted_loop(builder, 1 << source.bits) as loop:
        entry = builder.load(I16, loop.walk(source.codebook, _BF16_BYTES))
        builder.store(splat(builder, entry), loop.walk(table, _VECTOR_BYTES))
    return table


def _looked_up(lanes: Lanes, table: Address, vectors: Sequence[Bits]) -> list[Ints]:
    """The vectors share each load of an entry, since the loads would outlast one's selects."""
    low = [_overriding(bits[:2]) for bits in vectors]
    high = [_overriding(bits[2:]) for bits in vectors]

    def chain_of(masks: list[Bits], choice: Callable[[int], list[Ints]]) -> list[Ints]:
        chosen = choice(0)
        for number, wanted in enumerate(zip(*masks, strict=True), 1):
            chosen = list(map(Ints.where, chosen, wanted, choice(number)))
        return chosen

    def entry(group: int, number: int) -> list[Ints]:
        address = table + (4 * group + number) * _VECTOR_BYTES
        return [Ints(lanes, 16, Packed.load(lanes.builder, address, VECTOR_BITS))] * len(vectors)

    return chain_of(high, lambda group: chain_of(low, partial(entry, group)))


def _overriding(bits: Bits) -> Bits:
    """Of these masks, the last that is set in a lane counts the value of its one or two bits."""
    return [*bits, bits[0] & bits[1]] if len(bits) == 2 else bits


def _scales(lanes: Lanes, addresses: list[Address], rows_left: Value) -> Floats:
    """Give each row's lanes its scale, or zero if the row is not in use."""
    builder, rows = lanes.builder, []
    for row, address in enumerate(addresses):
        is_used = builder.compare("sgt", rows_left, row)
        scale = builder.select(is_used, builder.load(I16, address), 0)
        rows.append(Ints.of(lanes, 16, [splat(builder, scale)]))
    scales = rows[0]
    for row in range(1, PATCH_ROWS):
        from_row_on = Mask(lanes, (constant(I32, -1 << row * _VECTOR_COLUMNS),))
        scales = scales.where(from_row_on, rows[row])
    return Floats(scales)


def _store(vectors: list[Ints], tile: Strips, address: Address) -> None:
    """Each vector goes to one strip, or to two if they have only four columns."""
    registers = tuple(register for vector in vectors for register in vector.cut())
    patch = Packed(tile.builder, registers, len(registers) * VECTOR_BITS)
    parts = unweave(patch, _VECTOR_COLUMNS // tile.width, 16 * tile.width)
    pieces = zip(*(part.cut(16 * PATCH_ROWS * tile.width) for part in parts), strict=True)
    for strip, piece in enumerate(chain.from_iterable(pieces)):
        tile.builder.store(piece, address + strip * tile.strip_bytes)
