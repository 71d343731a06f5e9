"""Describes a matmul as axes, each with a stride in each operand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from amdaie_flow.codegen.llvm.types import Type, bytes_of


@dataclass(frozen=True)
class Axis:
    """Strides count bytes, and are 0 in an operand that lacks the axis."""

    size: int = 1
    a: int = 0
    b: int = 0
    c: int = 0

    @property
    def strides(self) -> tuple[int, int, int]:
        return self.a, self.b, self.c

    def in_steps_of(self, count: int) -> "Axis":
        return Axis(self.size // count, self.a * count, self.b * count, self.c * count)


@dataclass(frozen=True)
class Matmul:
    """C gains A * B, summed over `axes`."""

    axes: Sequence[Axis]
    operand_type: Type
    result_type: Type
    a_is_signed: bool = True
    b_is_signed: bool = True
    allows_block_float: bool = False


class BlockShape(NamedTuple):
    rows: int
    depth: int
    columns: int


@dataclass(frozen=True)
class BlockedMatmul:
    """The innermost axes of this matmul are the block that the core multiplies at once."""

    matmul: Matmul
    block: BlockShape
    a_is_transposed: bool
    b_is_transposed: bool
    rows: Axis
    depth: Axis
    columns: Axis
    """These three count blocks."""
    outer: Sequence[Axis]

    def with_rows_paired(self) -> "BlockedMatmul":
        block = self.block._replace(rows=2 * self.block.rows)
        return replace(self, block=block, rows=self.rows.in_steps_of(2))


def in_blocks(matmul: Matmul, block: BlockShape) -> BlockedMatmul | None:
    """Return None unless every operand is made of contiguous blocks of this shape."""
    rows, depth, columns = block
    item, c_item = bytes_of(matmul.operand_type), bytes_of(matmul.result_type)
    for a_is_transposed in (False, True):
        for b_is_transposed in (False, True):
            a_row, a_depth = (1, rows) if a_is_transposed else (depth, 1)
            b_depth, b_column = (1, depth) if b_is_transposed else (columns, 1)
            inner = {
                Axis(rows, a=a_row * item, c=columns * c_item),
                Axis(depth, a=a_depth * item, b=b_depth * item),
                Axis(columns, b=b_column * item, c=c_item),
            }
            if inner.issubset(matmul.axes):
                rest = [axis for axis in matmul.axes if axis.size != 1]
                for axis in inner:
                    rest.remove(axis)
                return BlockedMatmul(
                    matmul,
                    block,
                    a_is_transposed,
                    b_is_transposed,
                    rows=_take_longest(rest, lambda axis: axis.c != 0 and axis.b == 0),
                    depth=_take_longest(rest, lambda axis: axis.c == 0),
                    columns=_take_longest(rest, lambda axis: axis.c != 0 and axis.a == 0),
                    outer=rest,
                )
    return None


def _take_longest(axes: list[Axis], is_wanted: Callable[[Axis], bool]) -> Axis:
    longest = max(filter(is_wanted, axes), key=lambda axis: axis.size, default=None)
    if longest is None:
        return Axis()
    axes.remove(longest)
    return longest
