"""Emulates bf16 matmuls on aie2p, which has no matrix instruction for them."""

from collections.abc import Iterator

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import join, split, transpose
from amdaie_flow.codegen.llvm.types import BF16, Value, bytes_of, constant, vector
from amdaie_flow.codegen.matmul.accumulator import load_accumulator, store_accumulator
from amdaie_flow.codegen.matmul.axes import BlockedMatmul, BlockShape
from amdaie_flow.codegen.matmul.multiplier import (
    FLOAT_MAC_INTERVAL,
    Costs,
    Multiplier,
    Registers,
    Slots,
)

BLOCK = BlockShape(8, 8, 8)
HALF_BLOCK = BlockShape(4, 8, 8)
BLOCK_FLOAT_MAC, BLOCK_FLOAT_CONF = "BFP576.BFP576.ACC2048.mac.conf", 780

_HALF = vector(32, BF16)
_HALF_BYTES = bytes_of(_HALF)
_ROWS_PER_HALF = 4
_LANEWISE = 60
_STAGED_BYTES = BLOCK.depth * _HALF_BYTES


class BlockFloatMultiplier(Multiplier):
    """This rounds each eight values along k to bytes with one exponent, and multiplies those."""

    def _costs(self) -> Costs:
        by_load = Slots(loads=2, accumulator_loads=2, stores=1)
        by_mac = Slots(loads=2, stores=1, macs=1)
        shuffled = by_mac._replace(moves=2)
        return Costs(
            a=shuffled if self.blocked.a_is_transposed else by_load,
            b=by_mac if self.blocked.b_is_transposed else shuffled,
            c=self._accumulator_slots(),
            macs=1,
            wait=FLOAT_MAC_INTERVAL,
            max_accumulators=2,  # The conversions need the others.
            max_operands=5,
        )

    def a_operands(self, address: Address) -> Iterator[Registers]:
        halves = block_halves(self.builder, address, _HALF_BYTES, self.blocked.a_is_transposed)
        yield to_block_float(self.builder, halves, by_mac=self.blocked.a_is_transposed)

    def b_operands(self, address: Address) -> Iterator[Registers]:
        halves = block_halves(self.builder, address, _HALF_BYTES, not self.blocked.b_is_transposed)
        yield to_block_float(self.builder, halves, by_mac=True)

    def accumulate(self, acc: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        conf = self._conf(BLOCK_FLOAT_CONF, clear)
        return [self.builder.intrinsic(BLOCK_FLOAT_MAC, *a, *b, *acc, conf)]


class OuterProductMultiplier(Multiplier):
    """For each k, this multiplies A's column by B's row exactly, each spread over 8x8 lanes.

    Blocks of four rows go in pairs, so the halves of a block of A or C may lie apart.
    """

    turns = BLOCK.depth

    def __init__(self, builder: Builder, blocked: BlockedMatmul) -> None:
        self._a_gap = _HALF_BYTES
        self._c_gap = _HALF.count * bytes_of(blocked.matmul.result_type)
        if blocked.block == HALF_BLOCK:
            self._a_gap, self._c_gap = blocked.rows.a, blocked.rows.c
            blocked = blocked.with_rows_paired()
        super().__init__(builder, blocked)

    def _costs(self) -> Costs:
        return Costs(
            a=Slots(loads=4, moves=24 + 2 * (not self.blocked.a_is_transposed)),
            b=Slots(loads=4, moves=16 + 2 * self.blocked.b_is_transposed),
            c=self._accumulator_slots(),
            macs=8,
            wait=8 * FLOAT_MAC_INTERVAL,
            max_accumulators=4,
            max_operands=4,
        )

    def a_operands(self, address: Address) -> Iterator[Registers]:
        for column in self._repeated_runs(address, self._a_gap, self.blocked.a_is_transposed):
            yield [join(self.builder, transpose(self.builder, [column, column], 16, 8, 8))]

    def b_operands(self, address: Address) -> Iterator[Registers]:
        for row in self._repeated_rows(address):
            yield [join(self.builder, [row, row])]

    def _repeated_rows(self, address: Address) -> Iterator[Value]:
        return self._repeated_runs(address, _HALF_BYTES, not self.blocked.b_is_transposed)

    def accumulate(self, acc: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        conf = self._conf(_LANEWISE, clear)
        return [self.builder.intrinsic("I1024.I1024.ACC2048.bf.mac.conf", *a, *b, *acc, conf)]

    def load_accumulator(self, address: Address) -> Registers:
        element = self.blocked.matmul.result_type
        starts = (address, address + self._c_gap)
        halves = [load_accumulator(self.builder, start, element, _HALF.count) for start in starts]
        return [join(self.builder, halves)]

    def store_accumulator(self, acc: Registers, address: Address) -> None:
        for index, half in enumerate(split(self.builder, acc[0], 1024)):
            start = address + index * self._c_gap
            store_accumulator(self.builder, half, start, self.blocked.matmul.result_type)

    def _repeated_runs(self, address: Address, gap: int, k_is_outer: bool) -> Iterator[Value]:
        """Yield for each k the block's eight values at that k, four times over."""
        builder = self.builder
        for index in (0, 1):
            # Loading again for the second half spares registers, and the load slots are idle.
            half = block_halves(builder, address, gap, not k_is_outer)[index]
            for run in range(_ROWS_PER_HALF):
                repeated = builder.intrinsic("vextract.broadcast128.I512", half, run)
                yield builder.bitcast(repeated, _HALF)


class StagedOuterProductMultiplier(OuterProductMultiplier):
    """This spreads B's rows once, onto the stack. Then loads do what the busy move slot did."""

    def _costs(self) -> Costs:
        return (
            super()
            ._costs()
            ._replace(
                b=Slots(loads=12, moves=4),
                max_operands=5,
                max_staged=self.builder.spare_stack // _STAGED_BYTES,
                staging=Slots(loads=4, stores=8, moves=8 + 2 * self.blocked.b_is_transposed),
            )
        )

    def stage(self, b: Address, offsets: list[int]) -> tuple[Address, list[int]]:
        """Spread the blocks at `offsets` from `b`, and say where `b_operands` finds them."""
        scratch = self.builder.scratch(len(offsets) * _STAGED_BYTES)
        starts = [index * _STAGED_BYTES for index in range(len(offsets))]
        for offset, start in zip(offsets, starts, strict=True):
            for k, row in enumerate(self._repeated_rows(b + offset)):
                self.builder.store(row, scratch + start + k * _HALF_BYTES)
        return scratch, starts

    def b_operands(self, address: Address) -> Iterator[Registers]:
        for k in range(BLOCK.depth):
            low = self.builder.load(_HALF, address + k * _HALF_BYTES)
            # The other half is the same. Copying one in two balances the loads and the moves.
            high = self.builder.load(_HALF, address + k * _HALF_BYTES) if k % 2 else low
            yield [join(self.builder, [low, high])]


def to_block_float(builder: Builder, halves: Registers, *, by_mac: bool) -> Registers:
    """Only one load slot can widen to f32, so multiplying by ones does half of that work."""
    if by_mac:
        block = join(builder, halves)
        ones = constant(block.type, 1.0)
        wide = builder.intrinsic("I1024.I1024.ACC2048.bf.mul.conf", block, ones, _LANEWISE)
    else:
        wide = join(builder, [builder.intrinsic("v32bf16.to.v32accfloat", h) for h in halves])
    converted = builder.intrinsic("v64accfloat.to.v64bfp16ebs8", wide)
    return [builder.member(converted, index) for index in (0, 1)]


def block_halves(builder: Builder, address: Address, gap: int, transposed: bool) -> Registers:
    halves = [builder.load(_HALF, start) for start in (address, address + gap)]
    return transpose(builder, halves, 16, 8, 8) if transposed else halves
