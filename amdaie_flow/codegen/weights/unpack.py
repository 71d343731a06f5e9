"""Makes a tile of bf16 weights from blocks of codes. Each is exact until it is rounded, once."""

from amdaie_flow.codegen.attention.tiles import Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import weave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, transpose
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import BF16, I32, bytes_of, constant
from amdaie_flow.codegen.weights import codes
from amdaie_flow.codegen.weights.codes import LOAD_BYTES, ROWS_PER_LOAD
from amdaie_passes.weight_formats import SLAB_BYTES, SLAB_DEPTH, CodeFormat, Offset

_LANES = VECTOR_BITS // 16


def emit_unpack(format: CodeFormat, blocks: Address, tile: Strips) -> None:
    """A trip takes 32 rows of one block."""
    strips, row_bytes = format.columns // tile.width, tile.width * bytes_of(BF16)
    per_row = tile.rows // format.depth
    with counted_loop(tile.builder, format.depth // SLAB_DEPTH) as halves:
        slabs = halves.walk(blocks, format.planes * SLAB_BYTES)
        rows = halves.walk(tile.address, SLAB_DEPTH * row_bytes)
        with (
            outlined(tile.builder, [blocks, slabs, rows]) as (builder, pointers, _),
            grid_loop(builder, tile.count // strips, per_row, keeps_order=True) as grid,
        ):
            block, slab = (grid.loop.walk(each, format.block_bytes) for each in pointers[:2])
            start = grid.walk(pointers[2], strips * tile.strip_bytes, format.depth * row_bytes)
            lines = _lines(builder, format, block, tile.width)
            for step in range(SLAB_DEPTH // ROWS_PER_LOAD):
                vectors = _codes(builder, format, slab + step * LOAD_BYTES, tile.width)
                pieces = (
                    piece
                    for planes, (scale, intercept) in zip(vectors, lines, strict=True)
                    for piece in dot([(plane, scale) for plane in planes], intercept)
                    .to_bf16()
                    .bits.cut(8 * ROWS_PER_LOAD * row_bytes)
                )
                for strip, piece in enumerate(pieces):
                    offset = strip * tile.strip_bytes + step * ROWS_PER_LOAD * row_bytes
                    builder.store(piece, start + offset)


def _codes(builder: Builder, format: CodeFormat, start: Address, width: int) -> list[list[Floats]]:
    """Return four rows of raised codes, strip after strip, as two vectors with all their planes."""
    lanes, planes = Lanes(builder, _LANES), []
    for plane in range(format.planes):
        nibbles = codes.load_nibbles(builder, start + plane * SLAB_BYTES)
        (strips,) = transpose(builder, [nibbles], 8 * width, ROWS_PER_LOAD, format.columns // width)
        planes.append(
            codes.raised(builder, strips, codes.high_bytes(builder, constant(I32, plane)))
        )
    return [[Floats(Ints.of(lanes, 16, [plane[half]])) for plane in planes] for half in (0, 1)]


def _lines(
    builder: Builder, format: CodeFormat, block: Address, width: int
) -> list[tuple[Floats, Floats]]:
    """For each of the two vectors, return the slope and the intercept from code to weight."""

    def spread(number: int) -> list[Floats]:
        row = codes.header(builder, format, block, number).bits.packed
        vectors = weave([row] * ROWS_PER_LOAD, 16 * width).cut(VECTOR_BITS)
        return [Floats(Ints.of(Lanes(builder, _LANES), 16, [each])) for each in vectors]

    lines = []
    for half, scale in enumerate(spread(0)):
        terms = [(scale, scale.like(-codes.excess(format)))]
        if format.offset is not Offset.NONE:
            offset = spread(1)[half]
            is_minimum = format.offset is Offset.MINIMUM
            terms.append((offset, offset.like(1.0)) if is_minimum else (-offset, scale))
        lines.append((scale, dot(terms)))
    return lines
