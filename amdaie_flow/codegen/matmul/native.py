"""Multiplies blocks with one MAC instruction, or those of i32 with three."""

from collections.abc import Iterator
from typing import NamedTuple

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, transpose, widen
from amdaie_flow.codegen.llvm.types import (
    BF16,
    I8,
    I16,
    Type,
    Value,
    bits_of,
    bytes_of,
    constant,
    poison,
    vector,
    vector_of_bits,
)
from amdaie_flow.codegen.matmul.axes import BlockShape
from amdaie_flow.codegen.matmul.multiplier import (
    FLOAT_MAC_INTERVAL,
    INTEGER_MAC_INTERVAL,
    Costs,
    Multiplier,
    Registers,
    Slots,
)

_A_IS_SIGNED = 1 << 9
_B_IS_SIGNED = 1 << 8
_SHIFT_BY_16 = 1 << 10


class Mac(NamedTuple):
    block: BlockShape
    intrinsic: str
    conf: int
    accumulators: int
    """The core has this many of the size of a block."""
    operand_bits: int = VECTOR_BITS


MACS: dict[tuple[str, Type], Mac] = {
    ("aie2", BF16): Mac(BlockShape(4, 8, 4), "bf.mac16.conf", 28, accumulators=16),
    ("aie2", I8): Mac(BlockShape(4, 8, 8), "I512.I512.ACC1024.acc32.mac.conf", 8, 8),
    ("aie2", I16): Mac(BlockShape(4, 2, 8), "I512.I512.ACC1024.acc32.mac.conf", 24, 8),
    ("aie2p", I8): Mac(BlockShape(8, 8, 8), "I512.I512.ACC2048.mac.conf", 8, 4),
    ("aie2p", I16): Mac(BlockShape(8, 2, 8), "I1024.I1024.ACC2048.mac.conf", 24, 4, 1024),
}
_ADD_ACCUMULATORS = {"aie2": "add.acc", "aie2p": "ACC2048.add.conf"}


class NativeMultiplier(Multiplier):
    @property
    def _mac(self) -> Mac:
        return MACS[self.builder.target.isa, self.blocked.matmul.operand_type]

    def _costs(self) -> Costs:
        blocked, item = self.blocked, bytes_of(self.blocked.matmul.operand_type)
        rows, depth, columns = blocked.block
        is_float = blocked.matmul.operand_type == BF16
        return Costs(
            a=Slots(loads=self._accesses(rows * depth * item), moves=blocked.a_is_transposed),
            b=Slots(loads=self._accesses(depth * columns * item), moves=blocked.b_is_transposed),
            c=self._accumulator_slots(),
            macs=1,
            wait=FLOAT_MAC_INTERVAL if is_float else INTEGER_MAC_INTERVAL,
            max_accumulators=self._mac.accumulators,
            max_operands=8 * VECTOR_BITS // self._mac.operand_bits,
        )

    def a_operands(self, address: Address) -> Iterator[Registers]:
        rows, depth, _ = self.blocked.block
        yield self._operand(address, rows, depth, self.blocked.a_is_transposed)

    def b_operands(self, address: Address) -> Iterator[Registers]:
        _, depth, columns = self.blocked.block
        yield self._operand(address, depth, columns, self.blocked.b_is_transposed)

    def accumulate(self, acc: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        matmul, word = self.blocked.matmul, self._mac.conf
        if matmul.operand_type != BF16:
            word |= _A_IS_SIGNED * matmul.a_is_signed | _B_IS_SIGNED * matmul.b_is_signed
        return [self.builder.intrinsic(self._mac.intrinsic, *a, *b, *acc, self._conf(word, clear))]

    def _operand(self, address: Address, rows: int, columns: int, is_transposed: bool) -> Registers:
        type = vector(rows * columns, self.blocked.matmul.operand_type)
        parts = self._parts(widen(self.builder, self.builder.load(type, address)))
        if is_transposed:
            item_bits = bits_of(parts[0].type.element)
            parts = [transpose(self.builder, [part], item_bits, columns, rows)[0] for part in parts]
        return [widen(self.builder, part, self._mac.operand_bits) for part in parts]

    def _parts(self, block: Value) -> Registers:
        return [block]


class SplitMultiplier(NativeMultiplier):
    """With unsigned 16-bit halves, a * b = lo * lo + (hi * lo + lo * hi << 16) modulo 2^32."""

    @property
    def _mac(self) -> Mac:
        return MACS[self.builder.target.isa, I16]

    def _costs(self) -> Costs:
        whole = super()._costs()
        return Costs(
            a=whole.a._replace(moves=2 + 2 * whole.a.moves),
            b=whole.b._replace(moves=2 + 2 * whole.b.moves),
            c=whole.c._replace(macs=3),
            macs=3,
            wait=2 * whole.wait,
            max_accumulators=whole.max_accumulators // 2,
            max_operands=max(3, whole.max_operands // 2),
        )

    def load_accumulator(self, address: Address) -> Registers:
        (acc,) = super().load_accumulator(address)
        return [acc, self.builder.zeros(acc.type)]

    def accumulate(self, acc: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        (low, cross), (a_low, a_high), (b_low, b_high) = acc, a, b
        name, word, builder = self._mac.intrinsic, self._mac.conf, self.builder
        cross = builder.intrinsic(name, a_high, b_low, cross, word)
        low = builder.intrinsic(name, a_low, b_low, low, self._conf(word, clear))
        return [low, builder.intrinsic(name, a_low, b_high, cross, word)]

    def store_accumulator(self, acc: Registers, address: Address) -> None:
        (low, cross), mac, builder = acc, self._mac, self.builder
        # The add has this bit too, but only a MAC is known to apply it to the incoming accumulator.
        zero = constant(vector_of_bits(mac.operand_bits, I16), 0)
        shifted = builder.intrinsic(mac.intrinsic, zero, zero, cross, mac.conf | _SHIFT_BY_16)
        total = builder.intrinsic(_ADD_ACCUMULATORS[builder.target.isa], low, shifted, 0)
        super().store_accumulator([total], address)

    def _parts(self, block: Value) -> Registers:
        halves = self.builder.bitcast(block, vector(VECTOR_BITS // 16, I16))
        return transpose(self.builder, [halves, poison(halves.type)], 16, 32, 2)
