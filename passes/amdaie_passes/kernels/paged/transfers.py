"""What the host moves in one wave: one sequence, some key heads, and some of their query heads.

The host's transfers are pieces of a stream, which the memory tile cuts into objects. So a tile is
gathered from several pages, and zeros fill up an object where a sequence ends.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.attention.wiring import query_tile
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import FIELDS, Cached
from amdaie_passes.kernels.paged.plan import PagedPlan, packed_tile
from amdaie_passes.kernels.paged.sequence import Batch, steps
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile.builder import Axis, Builder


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
        self._op, self._geometry = kernel.op, kernel.geometry
        self._packed = packed_tile(kernel, plan)
        self._sequence, self._head_block, self._query_block = wave
        self._key_head = self._head_block * plan.key_heads
        self._first_token, self._lengths = batch.first_token_and_lengths(self._sequence)
        longest = max(self._packed.bytes, int(query_tile(kernel.attention, plan).bytes))
        self._zeros = array.scratch(longest)

    def write(self) -> None:
        array, plan, op, lengths = self._array, self._plan, self._op, self._lengths
        splits, folded = range(plan.kv_splits), plan.folded_heads
        for split in splits:
            self._send_header(split)
        with array.loop(0, lengths.rounds(array, plan), "round") as round_:
            places = list(self._queries(Polynomial.of(round_) * plan.group_queries))
            for head, token in places:
                rows = self._chunk_rows(op.query, head, folded, token, plan.m)
                self._send_rows(splits, op.query, *rows)
            with array.loop(0, steps(array, plan, lengths.prefix, split=0), "step") as step:
                self._send_cached(Polynomial.of(step) * plan.keys_per_step)
            for split, first in self._tiles_of(lengths.seen_tokens(array, plan, round_)):
                for number, memory in product(range(plan.key_heads), (op.key, op.value)):
                    rows = self._chunk_rows(memory, self._key_head + number, 1, first, plan.n)
                    self._send_rows([split], memory, *rows)
            for chain, (head, token) in enumerate(places):
                axes, surplus = self._chunk_rows(op.output, head, folded, token, plan.m)
                array.store_piece("result", chain // plan.rows, op.output, *axes, filler=surplus)

    def _queries(self, first: Polynomial) -> Iterator[tuple[Polynomial, Polynomial]]:
        """Yield each chain's first query head and first token."""
        plan, group = self._plan, self._geometry.group
        for key_head, query_head, tile in product(
            range(plan.key_heads), range(plan.query_heads), range(plan.query_tiles)
        ):
            within = self._query_block * plan.wave_heads + query_head * plan.folded_heads
            yield (self._key_head + key_head) * group + within, first + tile * plan.core_tokens

    def _tiles_of(self, keys: Polynomial) -> Iterator[tuple[int, Polynomial]]:
        """Yield each split with its tile's first key, in a loop that skips tiles past the end."""
        array, plan = self._array, self._plan
        with array.loop(0, steps(array, plan, keys, split=0), "step") as step:
            for split in range(plan.kv_splits):
                first = Polynomial.of(step) * plan.keys_per_step + split * plan.n
                with array.loop(0, array.minimum(keys - first, 1)):
                    yield split, first

    # The packed stream has the header, and then tiles of the cache.

    def _send_header(self, split: int) -> None:
        op, rest = self._op, self._packed.bytes
        books = (op.key_codebook, op.value_codebook)
        fields: list[tuple[SSAValue, Number, int]] = [
            *((book, 0, type_of(book).element_count()) for book in books),
            (op.prefix_lengths, self._sequence, 1),
            *([(op.query_starts, self._sequence, 2)] if op.query_starts else []),
        ]
        for memory, first, count in fields:
            self._array.fetch_piece("packed", split, memory, (first, count, 1))
            rest -= count * element_bytes(type_of(memory))
        self._array.fetch_piece("packed", split, self._zeros, (0, rest, 1))

    def _send_cached(self, first: Polynomial) -> None:
        """The splits take turns, each with a page's worth of reads, which make a chain of BDs."""
        plan = self._plan
        tiles = [self._pieces(first + split * plan.n) for split in range(plan.kv_splits)]
        for start in range(0, len(tiles[0]), FIELDS):
            for split, pieces in enumerate(tiles):
                for memory, axes in pieces[start : start + FIELDS]:
                    self._array.fetch_piece("packed", split, memory, *axes)

    def _pieces(self, first: Polynomial) -> list[tuple[SSAValue, list[Axis]]]:
        """A piece of the tile that is past the prefix repeats the last one, whose page is known.

        So a longer prefix changes only addresses, until it needs another step.
        """
        array, op, page_size = self._array, self._op, self._geometry.page_size
        piece = gcd(page_size, self._plan.n)
        last = array.floor_div(self._lengths.prefix - 1, piece) * piece
        slots = []
        for offset in range(0, self._plan.n, piece):
            token = array.minimum(first + offset, last)
            number = array.floor_div(token, page_size)
            slots.append(token + (self._batch.page(self._sequence, number) - number) * page_size)

        keys, values = self._packed.sides
        fields = [
            (op.key_codes, self._head_block * keys.code_bytes, keys.code_bytes),
            (op.value_codes, self._head_block * values.code_bytes, values.code_bytes),
            (op.key_scales, self._first_scale(keys), keys.scale_count),
            (op.value_scales, self._first_scale(values), values.scale_count),
        ]
        return [
            (memory, _rows_in(memory, slot, piece, start, row))
            for (memory, start, row), slot in product(fields, slots)
        ]

    def _first_scale(self, side: Cached) -> Polynomial:
        return self._array.floor_div(self._key_head, side.heads_together) * int(side.scale_count)

    # The dense stream has the queries, and then the chunk's keys and values in turn.

    def _send_rows(
        self, splits: Sequence[int], memory: SSAValue, rows: Sequence[Axis], missing: Polynomial
    ) -> None:
        for split in splits:
            self._array.fetch_piece("dense", split, memory, *rows)
            self._array.fetch_piece("dense", split, self._zeros, (0, missing, 1))

    def _chunk_rows(
        self, memory: SSAValue, head: Polynomial, heads: int, first: Polynomial, rows: int
    ) -> tuple[list[Axis], Polynomial]:
        """Return what the sequence has for a tile, in which a token takes a row for each of
        `heads`. Return the bytes of the tile's other rows too.
        """
        array, width = self._array, self._geometry.width
        present = array.maximum(array.minimum(self._lengths.tokens - first, rows // heads), 0)
        absent = (Polynomial.of(rows) - present * heads) * (width * element_bytes(type_of(memory)))
        token = self._first_token + first
        return _rows_in(memory, token, present, head * width, heads * width), absent


def _rows_in(
    memory: SSAValue, token: Polynomial, count: Number, start: Polynomial, row: int
) -> list[Axis]:
    """Select `row` elements from `start` on, among those that each of `count` tokens has."""
    *_, heads, width = type_of(memory).get_shape()
    if row == heads * width:
        return [(token * row, Polynomial.of(count) * row, 1)]
    return [(token, count, heads * width), (start, row, 1)]
