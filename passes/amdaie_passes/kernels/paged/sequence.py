"""A sequence's numbers, as the control code loads and checks them, and the loops that they bound.

The cores get the same numbers in a header, and run the same loops.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.dialects.amdaie import HostCheckOp, HostLoadOp
from amdaie_passes.kernels.attention.kernel import UNBOUNDED
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.patterns.polynomial import Polynomial


@dataclass(frozen=True)
class Lengths:
    prefix: Polynomial
    tokens: Polynomial
    """The chunk has this many."""

    def rounds(self, writer: Writer, plan: AttentionPlan) -> SSAValue:
        """Count how often the array takes new queries.

        It does so at least once, since only its results tell the host that the cores have started.
        """
        tokens = writer.maximum(self.tokens, 1)
        return writer.value(
            arith.CeilDivUIOp(writer.index(tokens), writer.index(plan.group_queries))
        )

    def seen_tokens(self, writer: Writer, plan: AttentionPlan, round_: SSAValue) -> Polynomial:
        return writer.minimum(self.tokens, (Polynomial.of(round_) + 1) * plan.group_queries)


def steps(writer: Writer, plan: AttentionPlan, keys: Polynomial, split: int) -> Polynomial:
    """Count the tiles of the first `keys` keys that fall to a split."""
    length = plan.keys_per_step
    return writer.floor_div(keys + (length - 1 - split * plan.n), length)


class Batch:
    """The sequences of a call. Make it before the loop over the waves."""

    def __init__(self, writer: Writer, kernel: PagedAttention) -> None:
        self._writer, self._memories = writer, kernel.memories
        self.has_starts = "query_starts" in kernel.memories
        self.tokens = self._size("q", 0)
        self.capacity = self._size("block_table", 1) * kernel.geometry.page_size
        self._pages = self._size(kernel.geometry.arrays[0], 0)
        rows = self._size("block_table", 0)
        if not self.has_starts:
            rows = self._checked(
                rows, (1, 1), "the number of sequences", "there are no query_starts"
            )
        else:
            starts = self._size("query_starts", 0)
            reason = "one more than there are sequences, and some sequence has the tokens"
            bounds = writer.maximum(rows, 1) + 1, rows + 1
            rows = self._checked(starts, bounds, "the length of query_starts", reason) - 1
        self.sequences = rows

    def first_token_and_lengths(self, sequence: Polynomial) -> tuple[Polynomial, Lengths]:
        writer = self._writer
        reason = "the tokens that a row of block_table has pages for"
        bounds = 0, writer.minimum(self.capacity, UNBOUNDED)
        prefix = self._loaded("prefix_length", [sequence], bounds, reason)
        if not self.has_starts:
            return Polynomial.of(0), Lengths(prefix, self.tokens)

        following = sequence + 1
        is_later = writer.minimum(sequence, 1)
        is_last = writer.maximum(following + 1 - self.sequences, 0)
        reason = "the starts rise from 0 to the number of tokens"
        start = self._loaded("query_starts", [sequence], (0, self.tokens * is_later), reason)
        earliest = writer.maximum(start, self.tokens * is_last)
        stop = self._loaded("query_starts", [following], (earliest, self.tokens), reason)
        return start, Lengths(prefix, stop - start)

    def page(self, sequence: Polynomial, number: Number) -> Polynomial:
        bounds, reason = (0, self._pages - 1), "a page of the cache"
        return self._loaded("block_table", [sequence, number], bounds, reason)

    def _size(self, name: str, axis: int) -> Polynomial:
        memory = self._memories[name]
        if (size := type_of(memory).get_shape()[axis]) != DYNAMIC_INDEX:
            return Polynomial.of(size)
        dim = memref.DimOp(memory, self._writer.index(axis))
        return Polynomial.of(self._writer.value(dim, "size"))

    def _loaded(
        self, name: str, indices: Sequence[Number], bounds: tuple[Number, Number], reason: str
    ) -> Polynomial:
        load = HostLoadOp(self._memories[name], [*map(self._writer.index, indices)])
        return self._checked(self._writer.value(load, name), bounds, name, reason, indices)

    def _checked(
        self,
        value: Number,
        bounds: tuple[Number, Number],
        subject: str,
        reason: str,
        indices: Sequence[Number] = (),
    ) -> Polynomial:
        operands = [self._writer.index(each) for each in (value, *bounds, *indices)]
        return Polynomial.of(self._writer.value(HostCheckOp(operands, subject, reason), "checked"))
