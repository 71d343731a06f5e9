"""What the host moves in one wave: one sequence, some key heads, and some of their query heads.

The host's transfers are pieces of a stream, which the memory tile cuts into objects. So a tile is
gathered from several pages, and zeros fill up an object where a sequence ends.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.plan import PagedPlan, packed_tile, run_slots, turn_steps
from amdaie_passes.kernels.paged.sequence import Batch, steps
from amdaie_passes.paged_geometry import SCALE_BYTES
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile.builder import Axis, Builder


class _Stream(NamedTuple):
    number: int
    first_head: Polynomial
    split: int


class _Run(NamedTuple):
    """A run of a page's slots starts at `first`. Another may start `gap` slots further on."""

    first: Polynomial
    gap: Polynomial | None = None


class HostProgram:
    def __init__(
        self,
        array: Builder,
        kernel: PagedAttention,
        plan: PagedPlan,
        batch: Batch,
        wave: Sequence[Polynomial],
    ) -> None:
        self._array, self._plan, self._batch = array, plan, batch
        self._memories, self._geometry = kernel.memories, kernel.geometry
        self._packed = packed_tile(kernel, plan)
        self._run_slots, self._turn_steps = run_slots(kernel, plan), turn_steps(kernel, plan)
        self._sequence, head_block, self._query_block = wave
        first = head_block * plan.wave_key_heads
        self._groups = [first + group * plan.key_heads for group in range(plan.q_groups)]
        pairs = product(self._groups, range(plan.kv_splits))
        streams = [_Stream(number, *pair) for number, pair in enumerate(pairs)]
        # The first splits have the most of the chunk to do, so they start first.
        self._streams = sorted(streams, key=lambda stream: stream.split)
        self._first_token, self._lengths = batch.first_token_and_lengths(self._sequence)
        rows = max(plan.m * plan.query_tiles, plan.n)
        self._zeros = array.scratch(
            max(self._packed.bytes, rows * self._geometry.width * SCALE_BYTES)
        )

    def write(self) -> None:
        array, plan, lengths = self._array, self._plan, self._lengths
        with array.loop(0, lengths.rounds(array, plan), "round") as round_:
            token = Polynomial.of(round_) * plan.group_queries
            for stream in self._streams:
                with array.loop(round_, 1):
                    self._send_header(stream)
                self._send_queries(stream, token)
            self._send_prefix()
            self._send_chunk(lengths.seen_tokens(array, plan, round_))
            self._take_results(token)

    # The packed stream has the header, and then tiles of the cache.

    def _send_header(self, stream: _Stream) -> None:
        fields: list[tuple[str, Number, int]] = [
            ("codebook", 0, 1 << self._geometry.keys.bits),
            ("v_codebook", 0, 1 << self._geometry.values.bits),
            ("prefix_length", self._sequence, 1),
            *[("query_starts", self._sequence, 2)] * self._batch.has_starts,
        ]
        rest = self._packed.bytes
        for name, first, count in fields:
            memory = self._memories[name]
            self._array.fetch_piece("packed", stream.number, memory, (first, count, 1))
            rest -= count * element_bytes(type_of(memory))
        self._array.fetch_piece("packed", stream.number, self._zeros, (0, rest, 1))

    def _send_prefix(self) -> None:
        """The streams take turns, each with enough tiles for a chain of BDs.

        Only in the last step does the order of the keys matter, since some are unseen.
        """
        array, plan = self._array, self._plan
        count = steps(array, plan, self._lengths.prefix, split=0)
        whole, length = array.maximum(count - 1, 0), self._turn_steps
        with array.loop(0, array.floor_div(whole + (length - 1), length), "turn") as turn:
            first = Polynomial.of(turn) * length
            for stream in self._streams:
                with array.loop(first, array.minimum(first + length, whole), "step") as step:
                    self._send_tile(stream, self._paired(self._runs(stream, step)))
        with array.loop(whole, count, "step") as step:
            for stream in self._streams:
                self._send_tile(stream, self._runs(stream, step))

    def _runs(self, stream: _Stream, step: SSAValue) -> list[_Run]:
        """A run of the tile that is past the prefix repeats the last one, whose page is known.

        So a longer prefix changes only addresses, until it needs another step.
        """
        array, page_size, length = self._array, self._geometry.page_size, self._run_slots
        first = Polynomial.of(step) * self._plan.keys_per_step + stream.split * self._plan.n
        last, runs = array.floor_div(self._lengths.prefix - 1, length) * length, []
        for offset in range(0, self._plan.n, length):
            token = array.minimum(first + offset, last)
            number = array.floor_div(token, page_size)
            page = self._batch.page(self._sequence, number)
            runs.append(_Run(token + (page - number) * page_size))
        return runs

    def _paired(self, runs: Sequence[_Run]) -> list[_Run]:
        """One BD reads two pages, with their distance as a stride. That cannot be negative."""
        array, pairs = self._array, []
        for (one, _), (other, _) in zip(runs[::2], runs[1::2], strict=False):
            lower = array.minimum(one, other, "lower")
            pairs.append(_Run(lower, array.maximum(one, other, "upper") - lower))
        return [*pairs, *runs[2 * len(pairs) :]]

    def _send_tile(self, stream: _Stream, runs: Sequence[_Run]) -> None:
        reads = self._packed.reads(self._array, stream.first_head)
        for (name, start, length), (first, gap) in product(reads, runs):
            pair: list[Axis] = [] if gap is None else [(0, 2, gap * self._token_length(name))]
            rows = self._rows_in(name, first, self._run_slots, start, length)
            self._array.fetch_piece("packed", stream.number, self._memories[name], *pair, *rows)

    # The dense stream has the queries, and then the chunk's keys and values in turn.

    def _send_queries(self, stream: _Stream, first: Polynomial) -> None:
        """Cores with no row to spare take one run of tokens between them, in one transfer."""
        plan = self._plan
        together = 1 if plan.m % plan.folded_heads else plan.query_tiles
        for head, token in self._chains(stream.first_head, first)[::together]:
            self._send_rows(stream, "q", head, plan.folded_heads, token, plan.m * together)

    def _send_chunk(self, keys: Polynomial) -> None:
        array, plan = self._array, self._plan
        with array.loop(0, steps(array, plan, keys, split=0), "step") as step:
            for stream in self._streams:
                first = Polynomial.of(step) * plan.keys_per_step + stream.split * plan.n
                # This loop skips a tile past the end.
                with array.loop(0, array.minimum(keys - first, 1)):
                    for head, name in product(range(plan.key_heads), "kv"):
                        self._send_rows(stream, name, stream.first_head + head, 1, first, plan.n)

    def _take_results(self, first: Polynomial) -> None:
        plan, memory = self._plan, self._memories["result"]
        chains = (chain for head in self._groups for chain in self._chains(head, first))
        for number, (head, token) in enumerate(chains):
            axes, surplus = self._chunk_rows("result", head, plan.folded_heads, token, plan.m)
            self._array.store_piece("result", number // plan.rows, memory, *axes, filler=surplus)

    def _chains(self, head: Polynomial, token: Polynomial) -> list[tuple[Polynomial, Polynomial]]:
        """List the first query head and the first token of each chain of a group."""
        plan, group = self._plan, self._geometry.group
        first = head * group + self._query_block * plan.wave_heads
        return [
            (
                first + key_head * group + query_head * plan.folded_heads,
                token + tile * plan.core_tokens,
            )
            for key_head in range(plan.key_heads)
            for query_head in range(plan.query_heads)
            for tile in range(plan.query_tiles)
        ]

    def _send_rows(
        self, stream: _Stream, name: str, head: Polynomial, heads: int, first: Polynomial, rows: int
    ) -> None:
        axes, missing = self._chunk_rows(name, head, heads, first, rows)
        self._array.fetch_piece("dense", stream.number, self._memories[name], *axes)
        self._array.fetch_piece("dense", stream.number, self._zeros, (0, missing, 1))

    def _chunk_rows(
        self, name: str, head: Polynomial, heads: int, first: Polynomial, rows: int
    ) -> tuple[list[Axis], Polynomial]:
        """Return what the sequence has for a tile, in which a token takes a row for each of
        `heads`. Return the bytes of the tile's other rows too.
        """
        array, width = self._array, self._geometry.width
        row_bytes = width * element_bytes(type_of(self._memories[name]))
        present = array.maximum(array.minimum(self._lengths.tokens - first, rows // heads), 0)
        absent = (Polynomial.of(rows) - present * heads) * row_bytes
        token = self._first_token + first
        return self._rows_in(name, token, present, head * width, heads * width), absent

    def _rows_in(
        self, name: str, token: Polynomial, count: Number, start: Polynomial, length: int
    ) -> list[Axis]:
        """Select `length` elements from `start` on, among those that each of `count` tokens has."""
        if length == (whole := self._token_length(name)):
            return [(token * whole, Polynomial.of(count) * whole, 1)]
        return [(token, count, whole), (start, length, 1)]

    def _token_length(self, name: str) -> int:
        *_, heads, width = type_of(self._memories[name]).get_shape()
        return heads * width
