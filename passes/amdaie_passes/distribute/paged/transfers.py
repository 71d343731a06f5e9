"""What the host moves in one pass: one sequence, one key head, and some of its query heads.

The host's transfers are pieces of a stream, which the memory tile cuts into objects. So a tile is
gathered from several pages, and zeros fill up an object where a sequence ends.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import gcd

from xdsl.dialects.builtin import DYNAMIC_INDEX, i8
from xdsl.ir import SSAValue

from amdaie_passes.building import memref_type, type_of
from amdaie_passes.dialects.amdaie import FromMemrefOp, HostScratchOp, Level, ObjectFifoType
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.distribute.fabric import Axis, Fabric
from amdaie_passes.distribute.paged.arithmetic import Number, least, most, quotient
from amdaie_passes.distribute.paged.packed import Cached
from amdaie_passes.distribute.paged.plan import PagedPlan
from amdaie_passes.distribute.paged.sequence import Batch, steps
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice


@dataclass(frozen=True)
class Streams:
    """The fifos in the memory tiles."""

    packed: Sequence[SSAValue]
    """For each stage: the header, then tiles of the cache."""
    dense: Sequence[SSAValue]
    """For each stage: the queries, then the chunk's keys and values in turn."""
    results: Sequence[SSAValue]
    """For each sharer. Those of one column have the same."""


class Transfers:
    def __init__(
        self,
        fabric: Fabric,
        plan: PagedPlan,
        batch: Batch,
        streams: Streams,
        pass_: Sequence[SSAValue],
    ) -> None:
        self._fabric, self._plan, self._batch, self._streams = fabric, plan, batch, streams
        self._op, self._geometry = plan.kernel.op, plan.kernel.geometry
        self._sequence, self._key_head = pass_[0], Polynomial.of(pass_[1])
        in_group = Polynomial.of(pass_[2]) * plan.heads
        self._query_head = self._key_head * self._geometry.group + in_group
        self._first_token, self._lengths = batch.first_token_and_lengths(self._sequence)
        self._zeros = self._scratch(max(plan.packed.bytes, total_bytes(plan.tiles.queries)))

    def write(self) -> None:
        fabric, plan, lengths = self._fabric, self._plan, self._lengths
        for fifo in self._streams.packed:
            self._send_header(fifo)
        with fabric.loop(0, lengths.rounds(fabric, plan), "round") as round_:
            places = [
                (self._query_head + head, Polynomial.of(round_) * plan.queries + query)
                for head, query in map(plan.place_of, range(plan.cores.sharers))
            ]
            for head, query in places:
                self._send_rows(self._streams.dense, self._op.query, head, query, plan.cores.m)
            for stage, first in self._tiles_of(lengths.prefix):
                self._send_cached(self._streams.packed[stage], first)
            for stage, first in self._tiles_of(lengths.seen_tokens(fabric, plan, round_)):
                for rows in (self._op.key, self._op.value):
                    fifos = [self._streams.dense[stage]]
                    self._send_rows(fifos, rows, self._key_head, first, plan.cores.n)
            for fifo, (head, query) in zip(self._streams.results, places, strict=True):
                self._store_results(fifo, head, query)

    def _tiles_of(self, keys: Polynomial) -> Iterator[tuple[int, Polynomial]]:
        """Each stage with its tile's first key, inside a loop that skips tiles past the end."""
        fabric, cores = self._fabric, self._plan.cores
        with fabric.loop(0, steps(fabric, self._plan, keys, stage=0), "step") as step:
            for stage in range(cores.stages):
                first = Polynomial.of(step) * cores.keys_per_step + stage * cores.n
                with self._if_positive(keys - first):
                    yield stage, first

    @contextmanager
    def _if_positive(self, number: Polynomial) -> Iterator[None]:
        with self._fabric.loop(0, self._fabric.index(least(self._fabric, number, 1))):
            yield

    # The packed stream.

    def _send_header(self, fifo: SSAValue) -> None:
        op, rest = self._op, self._plan.packed.bytes
        books = (op.key_codebook, op.value_codebook)
        fields: list[tuple[SSAValue, Number, int]] = [
            *((book, 0, type_of(book).element_count()) for book in books),
            (op.prefix_lengths, self._sequence, 1),
            *([(op.query_starts, self._sequence, 2)] if op.query_starts else []),
        ]
        for memory, first, count in fields:
            self._send(fifo, memory, (first, count, 1))
            rest -= count * element_bytes(type_of(memory))
        self._send(fifo, self._zeros, (0, rest, 1))

    def _send_cached(self, fifo: SSAValue, first: Polynomial) -> None:
        """A piece of the tile that is past the prefix repeats the last one, whose page is known."""
        fabric, op, page_size = self._fabric, self._op, self._geometry.page_size
        piece = gcd(page_size, self._plan.cores.n)
        last = quotient(fabric, self._lengths.prefix - 1, piece) * piece
        slots = []
        for offset in range(0, self._plan.cores.n, piece):
            token = least(fabric, first + offset, last) if offset else first
            number = quotient(fabric, token, page_size)
            slots.append(token + (self._batch.page(self._sequence, number) - number) * page_size)

        keys, values = self._plan.packed.sides
        for memory, side in ((op.key_codes, keys), (op.value_codes, values)):
            row = self._geometry.code_bytes(side.format)
            for slot in slots:
                self._send(fifo, memory, *self._rows_in(memory, slot, piece, self._key_head, row))
        for memory, side in ((op.key_scales, keys), (op.value_scales, values)):
            for slot in slots:
                self._send(fifo, memory, *self._scales_in(memory, side, slot, piece))

    def _scales_in(
        self, memory: SSAValue, side: Cached, slot: Polynomial, count: int
    ) -> list[Axis]:
        row = side.heads_together * side.format.blocks
        if side.heads_together == self._geometry.key_heads:
            return [(slot * row, count * row, 1)]
        group = quotient(self._fabric, self._key_head, side.heads_together)
        return self._rows_in(memory, slot, count, group, row)

    # The dense stream and the results.

    def _send_rows(
        self,
        fifos: Sequence[SSAValue],
        memory: SSAValue,
        head: Polynomial,
        first: Polynomial,
        count: int,
    ) -> None:
        rows, missing = self._chunk_rows(memory, head, first, count)
        for fifo in fifos:
            self._send(fifo, memory, *rows)
            self._send(fifo, self._zeros, (0, missing, 1))

    def _store_results(self, fifo: SSAValue, head: Polynomial, first: Polynomial) -> None:
        fabric, output = self._fabric, self._op.output
        rows, surplus = self._chunk_rows(output, head, first, self._plan.cores.m)
        for memory, axes in ((output, rows), (self._scratch(surplus), [(0, surplus, 1)])):
            fabric.copy(self._in_host(memory), fabric.slice(*axes), fifo, Slice())

    def _chunk_rows(
        self, memory: SSAValue, head: Polynomial, first: Polynomial, count: int
    ) -> tuple[list[Axis], Polynomial]:
        """Those of `count` tokens from `first` that the sequence has, and the others' bytes."""
        fabric, width = self._fabric, self._geometry.width
        present = most(fabric, least(fabric, self._lengths.tokens - first, count), 0)
        absent = (Polynomial.of(count) - present) * (width * element_bytes(type_of(memory)))
        return self._rows_in(memory, self._first_token + first, present, head, width), absent

    # The host's memory.

    def _rows_in(
        self, memory: SSAValue, token: Polynomial, count: Number, part: Polynomial, row: int
    ) -> list[Axis]:
        """For `count` tokens, one `part` among those of `row` elements that each token has."""
        *_, heads, width = type_of(memory).get_shape()
        return [(token, count, heads * width), (part * row, row, 1)]

    def _send(self, fifo: SSAValue, memory: SSAValue, *axes: Axis) -> None:
        self._fabric.copy(fifo, Slice(), self._in_host(memory), self._fabric.slice(*axes))

    def _in_host(self, memory: SSAValue) -> SSAValue:
        return self._fabric.value(FromMemrefOp(memory, [], ObjectFifoType(type_of(memory))), "host")

    def _scratch(self, size: Number) -> SSAValue:
        bytes_ = memref_type(i8, [DYNAMIC_INDEX], Level.L3)
        return self._fabric.value(HostScratchOp(self._fabric.index(size), bytes_), "scratch")
