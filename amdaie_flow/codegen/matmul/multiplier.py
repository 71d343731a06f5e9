"""What the kernel asks of each way of multiplying blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import I32, Value, bytes_of, constant, known_integer
from amdaie_flow.codegen.matmul.product import BlockedProduct
from amdaie_flow.codegen.matmul.sums import load_sums, store_sums

Registers: TypeAlias = Sequence[Value]
"""An operand, or a block of sums, which some multipliers keep in several parts."""


class Slots(NamedTuple):
    """Operations for each issue slot of a bundle. Loads have two slots."""

    loads: float = 0
    accumulator_loads: float = 0
    """Among the loads, those that only one of the two slots can do."""
    stores: float = 0
    moves: float = 0
    macs: float = 0

    @property
    def cycles(self) -> float:
        return max(self.loads / 2, *self[1:])


@dataclass(frozen=True)
class Costs:
    """Of one block each."""

    a: Slots
    b: Slots
    macs: int
    max_sums: int
    """Blocks of C that the accumulators hold."""
    max_operands: int
    """Blocks of A and of B, together, that the vector registers hold."""


class Multiplier(ABC):
    turns = 1
    """The calls of `accumulate` that one pair of blocks takes."""

    def __init__(self, builder: Builder, blocked: BlockedProduct) -> None:
        self.builder = builder
        self.blocked = blocked

    @abstractmethod
    def costs(self) -> Costs: ...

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

    def accesses(self, size: int) -> int:
        """The loads or stores that `size` bytes take."""
        return -(-size // self.builder.target.vector_alignment)

    def sum_accesses(self) -> int:
        rows, _, columns = self.blocked.block
        return self.accesses(rows * columns * bytes_of(self.blocked.product.result_type))

    def conf(self, word: int, clear: Value) -> Value:
        """Bit 0 of a MAC's conf word makes it start from zero."""
        if (known := known_integer(clear)) is not None:
            return constant(I32, word | known)
        return self.builder.binary("or", clear, word)
