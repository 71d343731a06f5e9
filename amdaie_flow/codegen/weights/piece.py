"""A piece of a packed matrix is a run of its blocks, which may start and end inside a row."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import Loop
from amdaie_flow.codegen.llvm.types import F32, I32, Value, bytes_of
from amdaie_passes.weight_formats import BlockFloatFormat, CodeFormat

Format = TypeVar("Format", CodeFormat, BlockFloatFormat)


@dataclass(frozen=True)
class Piece(Generic[Format]):
    format: Format
    blocks: Address
    size: int
    """It has this many blocks."""
    rows: int
    """There are sums for this many rows."""

    def sums_of(self, builder: Builder, sums: Address, row: Value) -> Address:
        inside = builder.select(builder.compare("ult", row, self.rows), row, self.rows - 1)
        return builder.indexed(sums, inside, self.format.columns * bytes_of(F32))


class Position(NamedTuple):
    """A block lies here, in a matrix that has `period` blocks in each row."""

    row: Value
    column: Value
    period: Value

    @staticmethod
    def of(builder: Builder, number: Value, period: Value) -> "Position":
        row = builder.binary("udiv", number, period)
        column = builder.binary("sub", number, builder.binary("mul", row, period))
        return Position(row, column, period)

    def walked(self, builder: Builder, loop: Loop) -> "Position":
        """Return a position that moves on by a block with each trip."""
        row, column = loop.carry(self.row), loop.carry(self.column)
        following = builder.binary("add", column, 1)
        is_last = builder.compare("eq", following, self.period)
        loop.update(column, builder.select(is_last, 0, following))
        loop.update(row, builder.binary("add", row, builder.cast("zext", is_last, I32)))
        return Position(row, column, self.period)

    def conf(self, builder: Builder, word: int) -> Value:
        """Bit 0 of a conf word drops the incoming sums, which each row's first block must do."""
        return builder.select(builder.compare("eq", self.column, 0), word | 1, word)
