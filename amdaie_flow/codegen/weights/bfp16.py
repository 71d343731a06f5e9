"""Multiplies by weights that are bfp16 already. The other operand is rounded as it is read."""

from collections.abc import Iterator

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, split, widen
from amdaie_flow.codegen.llvm.types import BF16, F32, I8, I32, bytes_of, poison, vector
from amdaie_flow.codegen.matmul.emulated_bf16 import (
    BLOCK,
    BLOCK_FLOAT_CONF,
    BLOCK_FLOAT_MAC,
    BlockFloatMultiplier,
    block_halves,
    to_block_float,
)
from amdaie_flow.codegen.matmul.multiplier import INTEGER_MAC_INTERVAL, Costs, Registers, Slots
from amdaie_flow.codegen.weights.piece import Piece, Position
from amdaie_passes.weight_formats import BlockFloatFormat

_MACS_PER_BLOCK = BlockFloatFormat.depth // BLOCK.depth
_MANTISSAS, _EXPONENTS = vector(64, I8), vector(2, I32)
_SUMS = vector(BlockFloatFormat.columns, F32)


class PackedMultiplier(BlockFloatMultiplier):
    turns = _MACS_PER_BLOCK

    def _costs(self) -> Costs:
        return Costs(
            a=Slots(loads=2 * self.turns, stores=self.turns, macs=self.turns),
            b=Slots(loads=4 * self.turns, accumulator_loads=2 * self.turns),
            c=self._accumulator_slots(),
            macs=self.turns,
            wait=self.turns * INTEGER_MAC_INTERVAL,
            max_accumulators=2,
            max_operands=5,
        )

    def a_operands(self, address: Address) -> Iterator[Registers]:
        for turn in range(self.turns):
            start = address + turn * self.blocked.depth.a // self.turns
            halves = block_halves(self.builder, start, VECTOR_BITS // 8, transposed=False)
            yield to_block_float(self.builder, halves, by_mac=True)

    def b_operands(self, address: Address) -> Iterator[Registers]:
        return _operands(self.builder, address)


def emit_gemv(
    builder: Builder, piece: Piece[BlockFloatFormat], first: Position, x: Address, sums: Address
) -> None:
    """Every row of a MAC's left operand is x, and only the first row of its result is kept."""
    old = builder.load(_SUMS, piece.sums_of(builder, sums, first.row))
    earlier = widen(builder, old, BLOCK.rows * bytes_of(_SUMS) * 8)
    with counted_loop(builder, piece.size, keeps_order=True) as loop:
        here, carried = first.walked(builder, loop), loop.carry(earlier)
        run = vector(piece.format.depth, BF16)
        factors = builder.load(run, builder.indexed(x, here.column, bytes_of(run)))
        total, conf = carried, here.conf(builder, BLOCK_FLOAT_CONF)
        block = loop.walk(piece.blocks, piece.format.block_bytes)
        for turn, weights in enumerate(_operands(builder, block)):
            rows = builder.bitcast(
                builder.intrinsic("vextract.broadcast128.I512", factors, turn), run
            )
            left = to_block_float(builder, [rows, rows], by_mac=True)
            total = builder.intrinsic(
                BLOCK_FLOAT_MAC, *left, *weights, total, BLOCK_FLOAT_CONF if turn else conf
            )
        total = builder.bitcast(total, carried.type)
        loop.update(carried, total)
        first_row = split(builder, total, 8 * bytes_of(_SUMS))[0]
        builder.store(first_row, piece.sums_of(builder, sums, here.row))


def _operands(builder: Builder, block: Address) -> Iterator[Registers]:
    """Exponents come by scalar loads, since the emulator has no model of the load FIFO."""
    for turn in range(_MACS_PER_BLOCK):
        mantissas = builder.load(_MANTISSAS, block + turn * bytes_of(_MANTISSAS))
        start = block + BlockFloatFormat.mantissa_bytes + turn * bytes_of(_EXPONENTS)
        exponents = poison(_EXPONENTS)
        for word in range(_EXPONENTS.count):
            exponents = builder.insert(exponents, builder.load(I32, start + 4 * word), word)
        yield [mantissas, exponents]
