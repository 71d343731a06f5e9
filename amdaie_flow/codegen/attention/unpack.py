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
from amdaie_flow.codegen.llvm.types import I16, I32, Value, constant, poison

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

    def from_column(self, column: int) -> "_Matrix":
        return self._replace(address=self.address + column * self.column_bits // 8)

    def across(self, loop: Loop, columns: int) -> "_Matrix":
        return self._replace(address=loop.walk(self.address, columns * self.column_bits // 8))

    def patch(self, grid: Grid, columns: int) -> list[Address]:
        """Return the start of each row of this trip's patch."""
        strides = columns * self.column_bits // 8, PATCH_ROWS * self.row_bytes
        start = grid.walk(self.address, *strides)
        return [start + row * self.row_bytes for row in range(PATCH_ROWS)]


def emit_unpack(source: Quantised, tile: Strips, wanted: range, spare: Address | None) -> None:
    """Make the `wanted` columns. The codebook's table goes on the stack, and a twin to `spare`."""
    builder, block_columns = tile.builder, tile.count * tile.width // source.blocks
    columns, wide = min(block_columns, len(wanted)), PATCH_COLUMNS[source.bits]
    first_scale = source.scales + wanted.start // block_columns * _BF16_BYTES
    tables = [builder.scratch(table_bytes(builder, source.bits)), *filter(None, [spare])]
    codebook = Codebook(builder, source.codebook, source.bits, tables)
    whole = _Matrix(tile.address, 16 * tile.rows, _BF16_BYTES * tile.width), *_planes(source, tile)
    with counted_loop(builder, len(wanted) // columns) as block:
        output, *planes = (each.from_column(wanted.start).across(block, columns) for each in whole)
        scales = _Matrix(block.walk(first_scale, _BF16_BYTES), 0, source.scale_stride)
        lanes = Lanes(builder, _LANES)
        counts = columns // wide, tile.rows // PATCH_ROWS
        # In any other order a trip would spill.
        with grid_loop(builder, *counts, keeps_order=True) as grid:
            first_row = builder.binary("mul", grid.inner_index, PATCH_ROWS)
            rows_left = builder.binary("sub", source.keys, first_row)
            rows = [plane.patch(grid, wide) for plane in planes]
            if source.bits == 4:
                run, patch = tile.width, four_bit_patch(lanes, tile.width, *rows)
            else:
                run, patch = _VECTOR_COLUMNS, three_bit_patch(lanes, *rows)
            scale = _scales(lanes, scales.patch(grid, wide), rows_left, run)
            values = [dot([(Floats(codebook.at(each)), scale)]).to_bf16().bits for each in patch]
            pieces, here = _by_strip(values, run, tile), output.patch(grid, wide)[0]
            left = _store(grid.loop, pieces, tile, output.address, here)
        for piece, address in left:
            builder.store(piece, address)


def _planes(source: Quantised, tile: Strips) -> list[_Matrix]:
    codes, stride, columns = source.codes, source.code_stride, tile.count * tile.width
    if source.bits == 4:
        return [_Matrix(codes, 4, stride)]
    return [_Matrix(codes, 2, stride), _Matrix(codes + columns // 4, 1, stride)]


def _scales(lanes: Lanes, addresses: list[Address], rows_left: Value, run: int) -> Floats:
    """Give each row's lanes its scale, or zero if the row is not in use."""
    builder, rows = lanes.builder, []
    for row, address in enumerate(addresses):
        is_used = builder.compare("sgt", rows_left, row)
        scale = builder.select(is_used, builder.load(I16, address), 0)
        rows.append(Ints.of(lanes, 16, [splat(builder, scale)]))
    scales = rows[0]
    for row in range(1, PATCH_ROWS):
        word = sum(1 << lane for lane in range(_LANES) if lane // run % PATCH_ROWS == row)
        scales = scales.where(Mask(lanes, (constant(I32, word),)), rows[row])
    return Floats(scales)


def _by_strip(vectors: list[Ints], run: int, tile: Strips) -> list[Value]:
    """Runs that are longer than the strips are wide are pulled apart."""
    registers = tuple(register for vector in vectors for register in vector.cut())
    patch = Packed(tile.builder, registers, len(registers) * VECTOR_BITS)
    parts = unweave(patch, run // tile.width, 16 * tile.width)
    pieces = zip(*(part.cut(16 * PATCH_ROWS * tile.width) for part in parts), strict=True)
    return list(chain.from_iterable(pieces))


def _store(
    loop: Loop, pieces: list[Value], tile: Strips, start: Address, here: Address
) -> list[tuple[Value, Address]]:
    """Store a patch, but for its last quarter. Return what is left to store after the last trip.

    No lookup starts before the stores ahead of it. So that quarter waits for the next trip, by when
    it is ready. What the first trip stores in its place, the second overwrites.
    """
    builder, stores = tile.builder, [(x, at * tile.strip_bytes) for at, x in enumerate(pieces)]
    early = len(stores) - len(stores) // 4
    with loop.before():
        first = builder.pointer(start)
    earlier = Address(loop.carry(first), here.alignment)
    loop.update(earlier.base, builder.pointer(here))
    for piece, offset in stores[early:]:
        loop.update(waiting := loop.carry(poison(piece.type)), piece)
        builder.store(waiting, earlier + offset)
    for piece, offset in stores[:early]:
        builder.store(piece, here + offset)
    return [(piece, here + offset) for piece, offset in stores[early:]]
