"""Makes a tile of keys or values: each is a codebook's entry times its block's scale."""

from itertools import chain
from typing import NamedTuple

from amdaie_flow.codegen.attention.codebook import Codebook, table_bytes
from amdaie_flow.codegen.attention.codes import (
    PATCH_COLUMNS,
    PATCH_ROWS,
    four_bit_patch,
    three_bit_patch,
)
from amdaie_flow.codegen.attention.tiles import Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, unweave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.loops import Grid, Loop, counted_loop, grid_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.types import I16, I32, Value, constant

_LANES = VECTOR_BITS // 16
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

    def patch(self, grid: Grid, columns: int) -> list[Address]:
        """Return the start of each row of this trip's patch."""
        strides = columns * self.column_bits // 8, PATCH_ROWS * self.row_bytes
        start = grid.walk(self.address, *strides)
        return [start + row * self.row_bytes for row in range(PATCH_ROWS)]


def emit_unpack(source: Quantised, tile: Strips, spare: Address | None = None) -> None:
    """The codebook's table goes on the stack, and a second one to `spare`."""
    builder, columns = tile.builder, tile.count * tile.width // source.blocks
    wide = PATCH_COLUMNS[source.bits]
    tables = [builder.scratch(table_bytes(source.bits)), *filter(None, [spare])]
    codebook = Codebook(builder, source.codebook, source.bits, tables)
    with counted_loop(builder, source.blocks) as block:
        planes = [plane.across(block, columns) for plane in _planes(source, tile)]
        scales = _Matrix(block.walk(source.scales, _BF16_BYTES), 0, source.scale_stride)
        output = _Matrix(tile.address, 16 * tile.rows, _BF16_BYTES * tile.width)
        output, lanes = output.across(block, columns), Lanes(builder, _LANES)
        counts = columns // wide, tile.rows // PATCH_ROWS
        # In any other order a trip would spill.
        with grid_loop(builder, *counts, keeps_order=True) as grid:
            first_row = builder.binary("mul", grid.inner_index, PATCH_ROWS)
            rows_left = builder.binary("sub", source.keys, first_row)
            rows = [plane.patch(grid, wide) for plane in planes]
            patch = (four_bit_patch if source.bits == 4 else three_bit_patch)(lanes, *rows)
            scale = _scales(lanes, scales.patch(grid, wide), rows_left)
            values = [dot([(Floats(codebook.at(each)), scale)]).to_bf16().bits for each in patch]
            _store(values, tile, output.patch(grid, wide)[0])


def _planes(source: Quantised, tile: Strips) -> list[_Matrix]:
    codes, stride, columns = source.codes, source.code_stride, tile.count * tile.width
    if source.bits == 4:
        return [_Matrix(codes, 4, stride)]
    return [_Matrix(codes, 2, stride), _Matrix(codes + columns // 4, 1, stride)]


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
