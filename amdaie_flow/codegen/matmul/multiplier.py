"""Says what the microkernel asks of each method of multiplying blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import I32, Value, bytes_of, constant, known_integer
from amdaie_flow.codegen.matmul.accumulator import load_accumulator, store_accumulator
from amdaie_flow.codegen.matmul.axes import BlockedMatmul

Registers: TypeAlias = Sequence[Value]
"""Some multipliers keep an operand or an accumulator in several parts."""

FLOAT_MAC_INTERVAL = 4
INTEGER_MAC_INTERVAL = 3
"""Two MACs on one accumulator are this many cycles apart, on the slower of the two ISAs."""


class Slots(NamedTuple):
    """This counts the operations for each issue slot of a bundle. Loads have two slots."""

    loads: int = 0
    accumulator_loads: int = 0
    """Only one of the two slots can do these among the loads."""
    stores: int = 0
    moves: int = 0
    macs: int = 0

    @property
    def cycles(self) -> int:
        return max(-(-self.loads // 2), *self[1:])


class Costs(NamedTuple):
    """Each cost is that of one block."""

    a: Slots
    b: Slots
    c: Slots
    macs: int
    wait: int
    """The next block can be added to the same accumulator after this many cycles."""
    max_accumulators: int
    """The accumulator registers hold this many blocks of C."""
    max_operands: int
    """The vector registers hold this many blocks of A and of B together."""
    max_staged: int | None = None
    """The stack has room for this many blocks of B, if the multiplier stages them there."""
    staging: Slots = Slots()


class Multiplier(ABC):
    turns = 1
    """One pair of blocks takes this many calls of `accumulate`."""

    def __init__(self, builder: Builder, blocked: BlockedMatmul) -> None:
        self.builder = builder
        self.blocked = blocked

    def on(self, builder: Builder) -> Self:
        """Return the same multiplier, emitting into another function."""
        other = copy(self)
        other.builder = builder
        return other

    @cached_property
    def costs(self) -> Costs:
        return self._costs()

    @abstractmethod
    def _costs(self) -> Costs: ...

    @abstractmethod
    def a_operands(self, address: Address) -> Iterator[Registers]:
        """Yield the operand for each turn of `accumulate`, emitting it only when asked."""

    @abstractmethod
    def b_operands(self, address: Address) -> Iterator[Registers]: ...

    @abstractmethod
    def accumulate(self, acc: Registers, a: Registers, b: Registers, clear: Value) -> Registers:
        """Add a product to `acc` or, if the i32 `clear` is 1, replace it by the product."""

    def load_accumulator(self, address: Address) -> Registers:
        lanes = self.blocked.block.rows * self.blocked.block.columns
        return [load_accumulator(self.builder, address, self.blocked.matmul.result_type, lanes)]

    def store_accumulator(self, acc: Registers, address: Address) -> None:
        store_accumulator(self.builder, acc[0], address, self.blocked.matmul.result_type)

    def _accesses(self, size: int) -> int:
        """Return the loads or stores that `size` bytes take."""
        return -(-size // self.builder.target.vector_alignment)

    def _accumulator_slots(self) -> Slots:
        rows, _, columns = self.blocked.block
        accesses = self._accesses(rows * columns * bytes_of(self.blocked.matmul.result_type))
        return Slots(loads=accesses, accumulator_loads=accesses, stores=accesses)

    def _conf(self, word: int, clear: Value) -> Value:
        """Bit 0 of a MAC's conf word makes it start from zero."""
        if (known := known_integer(clear)) is not None:
            return constant(I32, word | known)
        return self.builder.binary("or", clear, word)
