"""What the host moves in one wave: one sequence, one key head, and some of its query heads.

The host's transfers are pieces of a stream, which the memory tile cuts into objects. So a tile is
gathered from several pages, and zeros fill up an object where a sequence ends.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.wiring import query_tile
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import Cached, PackedTile
from amdaie_passes.kernels.paged.sequence import Batch, steps
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile.builder import Axis, Builder


class HostProgram:
    def __init__(
        self,
        array: Builder,
        kernel: PagedAttention,
        plan: AttentionPlan,
        batch: Batch,
        wave: Sequence[Polynomial],
    ) -> None:
        self._array, self._plan, self._batch = array, plan, batch
        self._op, self._geometry = kernel.op, kernel.geometry
        self._packed = PackedTile(kernel.geometry, plan.n)
        self._sequence, self._key_head, heads = wave
        self._query_head = self._key_head * kernel.geometry.group + heads * plan.query_heads
        self._first_token, self._lengths = batch.first_token_and_lengths(self._sequence)
        longest = max(self._packed.bytes, int(query_tile(kernel.attention, plan).bytes))
        self._zeros = array.scratch(longest)

    def write(self) -> None:
        array, plan, op, lengths = self._array, self._plan, self._op, self._lengths
        for split in range(plan.kv_splits):
            self._send_header(split)
        with array.loop(0, lengths.rounds(array, plan), "round") as round_:
            first_query = Polynomial.of(round_) * plan.group_queries
            places = [
                (self._query_head + head, first_query + tile * plan.m)
                for head, tile in product(range(plan.query_heads), range(plan.query_tiles))
            ]
            for head, query in places:
                self._send_rows(range(plan.kv_splits), op.query, head, query, plan.m)
            for split, first in self._tiles_of(lengths.prefix):
                self._send_cached(split, first)
            for split, first in self._tiles_of(lengths.seen_tokens(array, plan, round_)):
                for rows in (op.key, op.value):
                    self._send_rows([split], rows, self._key_head, first, plan.n)
            for number, (head, query) in enumerate(places):
                self._store_rows(number // plan.rows, head, query)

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

    def _send_cached(self, split: int, first: Polynomial) -> None:
        """A piece of the tile that is past the prefix repeats the last one, whose page is known."""
        array, op, page_size = self._array, self._op, self._geometry.page_size
        piece = gcd(page_size, self._plan.n)
        last = array.floor_div(self._lengths.prefix - 1, piece) * piece
        slots = []
        for offset in range(0, self._plan.n, piece):
            token = array.minimum(first + offset, last) if offset else first
            number = array.floor_div(token, page_size)
            slots.append(token + (self._batch.page(self._sequence, number) - number) * page_size)

        keys, values = self._packed.sides
        for (memory, side), slot in product(
            ((op.key_codes, keys), (op.value_codes, values)), slots
        ):
            row = self._geometry.code_bytes(side.format)
            axes = _rows_in(memory, slot, piece, self._key_head, row)
            array.fetch_piece("packed", split, memory, *axes)
        for memory, side in ((op.key_scales, keys), (op.value_scales, values)):
            for slot in slots:
                array.fetch_piece(
                    "packed", split, memory, *self._scales_in(memory, side, slot, piece)
                )

    def _scales_in(
        self, memory: SSAValue, side: Cached, slot: Polynomial, count: int
    ) -> list[Axis]:
        row = side.heads_together * side.format.blocks
        if side.heads_together == self._geometry.key_heads:
            return [(slot * row, count * row, 1)]
        group = self._array.floor_div(self._key_head, side.heads_together)
        return _rows_in(memory, slot, count, group, row)

    # The dense stream has the queries, and then the chunk's keys and values in turn.

    def _send_rows(
        self,
        splits: Sequence[int],
        memory: SSAValue,
        head: Polynomial,
        first: Polynomial,
        count: int,
    ) -> None:
        rows, missing = self._chunk_rows(memory, head, first, count)
        for split in splits:
            self._array.fetch_piece("dense", split, memory, *rows)
            self._array.fetch_piece("dense", split, self._zeros, (0, missing, 1))

    def _store_rows(self, fifo: int, head: Polynomial, first: Polynomial) -> None:
        rows, surplus = self._chunk_rows(self._op.output, head, first, self._plan.m)
        self._array.store_piece("result", fifo, self._op.output, *rows, filler=surplus)

    def _chunk_rows(
        self, memory: SSAValue, head: Polynomial, first: Polynomial, count: int
    ) -> tuple[list[Axis], Polynomial]:
        """Return those of `count` tokens that the sequence has, and the bytes of the others."""
        array, width = self._array, self._geometry.width
        present = array.maximum(array.minimum(self._lengths.tokens - first, count), 0)
        absent = (Polynomial.of(count) - present) * (width * element_bytes(type_of(memory)))
        return _rows_in(memory, self._first_token + first, present, head, width), absent


def _rows_in(
    memory: SSAValue, token: Polynomial, count: Number, part: Polynomial, row: int
) -> list[Axis]:
    """Select, for `count` tokens, one `part` among those of `row` elements that each token has."""
    *_, heads, width = type_of(memory).get_shape()
    return [(token, count, heads * width), (part * row, row, 1)]
