"""What the kernel asks of each way of multiplying blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import I32, Value, bytes_of, constant, known_integer
from amdaie_flow.codegen.matmul.product import BlockedProduct
from amdaie_flow.codegen.matmul.sums import load_sums, store_sums

Registers: TypeAlias = Sequence[Value]
"""An operand, or a block of sums, which some multipliers keep in several parts."""

FLOAT_MAC_INTERVAL = 4
INTEGER_MAC_INTERVAL = 3
"""Cycles between two MACs on one accumulator, on the slower of the two ISAs."""


class Slots(NamedTuple):
    """Operations for each issue slot of a bundle. Loads have two slots."""

    loads: int = 0
    accumulator_loads: int = 0
    """Among the loads, those that only one of the two slots can do."""
    stores: int = 0
    moves: int = 0
    macs: int = 0

    @property
    def cycles(self) -> int:
        return max(-(-self.loads // 2), *self[1:])


class Costs(NamedTuple):
    """Of one block each."""

    a: Slots
    b: Slots
    c: Slots
    macs: int
    wait: int
    """Cycles until the next block can be added to the same sums."""
    max_sums: int
    """Blocks of C that the accumulators hold."""
    max_operands: int
    """Blocks of A and of B, together, that the vector registers hold."""
    max_staged: int | None = None
    """Blocks of B that the stack has room for, if the multiplier stages them there."""
    staging: Slots = Slots()


class Multiplier(ABC):
    turns = 1
    """The calls of `accumulate` that one pair of blocks takes."""

    def __init__(self, builder: Builder, blocked: BlockedProduct) -> None:
        self.builder = builder
        self.blocked = blocked

    @cached_property
    def costs(self) -> Costs:
        return self._costs()

    @abstractmethod
    def _costs(self) -> Costs: ...

    @abstractmethod
    def a_operands(self, address: Address) -> Iterator[Registers]:
        """The operand for each turn of `accumulate` on a block, emitted only when asked for."""

    @abstractmethod
    def b_operands(self, address: Address) -> Iterator[Registers]: ...

    @abstractmethod
    def accumulate(self, sums: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        """Add a product to `sums` or, if the i32 `clear` is 1, replace them by it."""

    def load_sums(self, address: Address) -> Registers:
        lanes = self.blocked.block.rows * self.blocked.block.columns
        return [load_sums(self.builder, address, self.blocked.product.result_type, lanes)]

    def store_sums(self, sums: Registers, address: Address) -> None:
        store_sums(self.builder, sums[0], address, self.blocked.product.result_type)

    def _accesses(self, size: int) -> int:
        """The loads or stores that `size` bytes take."""
        return -(-size // self.builder.target.vector_alignment)

    def _sum_slots(self) -> Slots:
        rows, _, columns = self.blocked.block
        accesses = self._accesses(rows * columns * bytes_of(self.blocked.product.result_type))
        return Slots(loads=accesses, accumulator_loads=accesses, stores=accesses)

    def _conf(self, word: int, clear: Value) -> Value:
        """Bit 0 of a MAC's conf word makes it start from zero."""
        if (known := known_integer(clear)) is not None:
            return constant(I32, word | known)
        return self.builder.binary("or", clear, word)
