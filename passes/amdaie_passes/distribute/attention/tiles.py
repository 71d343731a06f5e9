"""What lies in a core's memory. Tiles are in strips: all rows of a few columns, then the next."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import FixedBitwidthType, MemRefType, bf16, f32
from xdsl.ir import Attribute

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.distribute.attention.kernel import Attention, KeyOperand
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.integers import round_up
from amdaie_passes.target.description import BUFFER_ALIGNMENT

LANES = 16
"""Scores in the narrowest vector that a change works on."""
_RESULT_COLUMNS = 16
"""In an object that leaves a core. Every width is a multiple of it."""
_CHANGE_STACK_BYTES = 3072
"""Elementwise functions spill their constants."""
_PARAMETER_BYTES = 64


class Strips(NamedTuple):
    element: Attribute
    rows: int
    columns: int
    width: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.columns // self.width, self.rows, self.width

    @property
    def type(self) -> MemRefType:
        return memref_type(self.element, self.shape, Level.L1)

    @property
    def bytes(self) -> int:
        assert isinstance(self.element, FixedBitwidthType)
        return prod(self.shape) * self.element.size


@dataclass(frozen=True)
class Tiles:
    attention: Attention
    plan: Plan

    @property
    def query_chunk(self) -> Strips:
        """Queries lie in chunks shaped like a key tile, so K's connection can carry them as is."""
        rows = min(self.plan.m, self.plan.n)
        return Strips(bf16, rows, self.attention.key.width, self.attention.mac.k)

    @property
    def queries(self) -> MemRefType:
        chunk = self.query_chunk
        return memref_type(bf16, (self.plan.m // chunk.rows, *chunk.shape), Level.L1)

    def of(self, operand: KeyOperand) -> Strips:
        """With rows as in DDR."""
        mac, n = self.attention.mac, self.plan.n
        width = mac.k if self.is_summed_along_rows(operand) else mac.n
        rows, columns = (operand.width, n) if operand.is_transposed else (n, operand.width)
        return Strips(bf16, rows, columns, width)

    def is_summed_along_rows(self, operand: KeyOperand) -> bool:
        return operand.is_transposed == (operand is self.attention.value)

    @property
    def mask(self) -> Strips:
        """A mask that is the same for all queries is repeated only until it fills a vector."""
        mask, width = self.attention.mask, self.attention.mac.n
        assert mask is not None
        rows = self.plan.m if self.attention.mask_has_rows else LANES // width
        return Strips(mask.type.element_type, rows, self.plan.n, width)

    @property
    def masks(self) -> MemRefType:
        return memref_type(self.mask.element, (self.plan.mask_steps, *self.mask.shape), Level.L1)

    @property
    def scores(self) -> Strips:
        return self._by_queries(f32, self.plan.n)

    @property
    def weights(self) -> Strips:
        return Strips(bf16, self.plan.m, self.plan.n, self.attention.mac.k)

    @property
    def sums(self) -> Strips:
        return self._by_queries(f32, self.attention.value.width)

    @property
    def rows(self) -> Strips:
        return self._by_queries(f32, 2 * self.attention.mac.n)

    @property
    def result_sums(self) -> Strips:
        return self._by_queries(f32, _RESULT_COLUMNS)

    @property
    def result(self) -> Strips:
        return self._by_queries(self.attention.result.type.element_type, _RESULT_COLUMNS)

    def _by_queries(self, element: Attribute, columns: int) -> Strips:
        return Strips(element, self.plan.m, columns, self.attention.mac.n)

    @property
    def stack_bytes(self) -> int:
        return max(
            self.attention.mac.stack_bytes, _CHANGE_STACK_BYTES * self.attention.changes_scores
        )

    @property
    def bytes(self) -> int:
        attention, chunk = self.attention, self.query_chunk
        tiles = [
            *[chunk] * (self.plan.m // chunk.rows),
            *[self.of(attention.key), self.of(attention.value)] * self.plan.depth,
            *([self.mask] * self.plan.mask_steps if attention.mask else []),
            *(self.scores, self.weights, self.sums, self.rows, self.result, self.result),
        ]
        aligned = (round_up(tile.bytes, BUFFER_ALIGNMENT) for tile in tiles)
        return self.stack_bytes + _PARAMETER_BYTES + sum(aligned)
