"""Describes attention's tiles in a core's memory, and moves their blocks to and from registers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import Grid, Loop
from amdaie_flow.codegen.llvm.movement import join
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import BF16, F32, Type, bytes_of, vector
from amdaie_flow.codegen.matmul.accumulator import load_accumulator, store_accumulator


@dataclass(frozen=True)
class Strips:
    """A tile has `count` strips of `rows` by `width`. A block is a MAC's rows of one strip."""

    builder: Builder
    address: Address
    element: Type
    count: int
    rows: int
    width: int
    block_rows: int = 0
    """A block may be given fewer rows, to spare registers."""

    @property
    def row_blocks(self) -> int:
        return self.rows // (self.block_rows or self.builder.target.mac_shapes["bf16"].m)

    @property
    def lanes(self) -> Lanes:
        """Return the lanes of a block."""
        return Lanes(self.builder, self.rows // self.row_blocks * self.width)

    @property
    def block_bytes(self) -> int:
        return self.lanes.count * bytes_of(self.element)

    @property
    def strip_bytes(self) -> int:
        return self.row_blocks * self.block_bytes

    def strip(self, index: int) -> "Strips":
        return replace(self, address=self.address + index * self.strip_bytes, count=1)

    def down(self, loop: Loop) -> "Strips":
        """Start a block further down with each trip."""
        return replace(self, address=loop.walk(self.address, self.block_bytes))

    def across(self, loop: Loop) -> "Strips":
        """Start a strip further on with each trip."""
        return replace(self, address=loop.walk(self.address, self.strip_bytes))

    def over(self, grid: Grid, strips: int) -> "Strips":
        """Go down the rows in the inner loop, and `strips` further on in the outer one."""
        address = grid.walk(self.address, strips * self.strip_bytes, self.block_bytes)
        return replace(self, address=address)

    def load(self) -> Floats:
        """Load the first block."""
        lanes = self.lanes
        if self.element == BF16:
            block = self.builder.load(vector(lanes.count, BF16), self.address)
            return Floats(Ints.of(lanes, 16, [block]))
        return Floats(
            Ints.of(lanes, 32, [load_accumulator(self.builder, self.address, F32, lanes.count)])
        )

    def load_bits(self) -> Ints:
        """Load the first block of f32 into vector registers instead of an accumulator."""
        return Ints(self.lanes, 32, Packed.load(self.builder, self.address, self.block_bytes * 8))

    def store(self, block: Floats) -> None:
        if block.is_bf16 and self.element == BF16:
            block.bits.packed.store(self.address)
            return
        accumulator = join(self.builder, block.to_f32().bits.cut(self.lanes.count * 32))
        store_accumulator(self.builder, accumulator, self.address, self.element)


class Partial(NamedTuple):
    """This is the attention over some of the keys, where a score counts e ** (score - row_max)."""

    accumulator: Strips
    row_max: Strips
    """Every lane of a row holds one of its scores, unscaled, and not far under the greatest."""
    row_sum: Strips
    """On aie2 each lane of a row has the whole sum of its probabilities, and on aie2p a share."""

    def down(self, loop: Loop) -> "Partial":
        return Partial(*(strips.down(loop) for strips in self))


@contextmanager
def in_own_function(*tiles: Strips) -> Iterator[list[Strips]]:
    """Yield the tiles as a new function sees them. Give one twice to update it in place."""
    with outlined(tiles[0].builder, [tile.address for tile in tiles]) as (builder, addresses, _):
        pairs = zip(tiles, addresses, strict=True)
        yield [replace(tile, builder=builder, address=address) for tile, address in pairs]


def side_by_side(blocks: Sequence[Floats]) -> Floats:
    """Return the lanes of the first of some f32 blocks, then those of the next."""
    lanes = blocks[0].lanes
    values = (value for block in blocks for value in block.bits.packed.values)
    return Floats(Ints.of(Lanes(lanes.builder, len(blocks) * lanes.count), 32, values))
