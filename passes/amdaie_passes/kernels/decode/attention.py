"""An attention with one query for each head, over a cache.

A wave gives each chain some key heads, and splits each head's keys among some readers. In a
*round*, a reader takes a run of K, keeps the scores, and takes the same run of V. The vector core
merges the readers' partial results.

Whatever the position, each reader gets one transfer of K and one of V in a round. So a new position
changes words of the instruction stream, and not its shape.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

from xdsl.dialects.builtin import bf16

from amdaie_passes.building import Number, Writer
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.kernel import UNBOUNDED, Attention
from amdaie_passes.kernels.decode.cascade import BURST_BYTES, Link, Share, share, steps_in
from amdaie_passes.kernels.decode.kernel import DecodeKernel
from amdaie_passes.kernels.decode.softmax import Softmax, SoftmaxLayout
from amdaie_passes.kernels.decode.wiring import PARTIAL_ROWS, RESULT_OBJECT_BYTES, DecodePlan
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.epilogue_costs import least_epilogue_bytes, op_cost
from amdaie_passes.tile import LANES, Builder, HostArray, Loops, Operand, Tiling, loop_sizes
from amdaie_passes.tile.builder import Axis
from amdaie_passes.tile.operand import static_loop_sizes

_READER_BYTES = 6000
_MERGE_BYTES = 5000
_CYCLES_PER_SCORE = 12
"""A reader takes about this long for each score, and as long again for every 64 of the width."""


class _Split(NamedTuple):
    """The chains and the waves cut the heads into `chains * waves` parts."""

    chains: int
    waves: int
    heads: int
    """A part has at most this many."""
    readers: int
    """Each head's keys are split among this many."""


class _Keys(NamedTuple):
    """The query sees the keys from `first` to `stop`. They lie in these objects."""

    first: Polynomial
    stop: Polynomial
    first_object: Polynomial
    objects: Polynomial


@dataclass(frozen=True, eq=False)
class CacheAttention(DecodeKernel):
    attention: Attention

    @staticmethod
    def of(attention: Attention) -> "CacheAttention | None":
        sizes, loops = static_loop_sizes(attention.operands), attention.row_loops
        is_static = all(loop in sizes for group in loops for loop in group)
        most = 1 if attention.band else LANES
        if is_static and attention.size(attention.query_heads + attention.queries) <= LANES:
            is_few = attention.size(attention.queries) <= most
            return CacheAttention(attention.function, attention) if is_few else None
        return None

    @property
    def operands(self) -> list[Operand]:
        return self.attention.operands

    @cached_property
    def _groups(self) -> tuple[Loops, Loops]:
        """These loops count the key heads, and the queries of each, in the result's order."""
        each = self.attention
        heads, rows = each.batches + each.key_heads, each.query_heads + each.queries
        return (
            tuple(loop for loop in each.result.loops if loop in heads),
            tuple(loop for loop in each.result.loops if loop in rows),
        )

    @cached_property
    def heads(self) -> int:
        return self.size(self._groups[0])

    @cached_property
    def rows(self) -> int:
        return self.size(self._groups[1])

    @cached_property
    def width(self) -> int:
        return self.size((self.attention.key.width_loop,))

    @property
    def misfit(self) -> str | None:
        key, value = self.attention.key, self.attention.value
        if key.is_transposed or value.is_transposed:
            return "its cache is transposed"
        if self.width != self.size((value.width_loop,)) or self.width % LANES:
            return f"its keys and values do not have one width, a multiple of {LANES}"
        if (mask := self.attention.mask) and not mask.varies_with(self.attention.keys):
            return "its mask is the same for all keys"
        return None if self.heads * self.rows * self.width else "it is empty"

    @property
    def limiting_sizes(self) -> str:
        return self.attention.limiting_sizes

    def _split(self, plan: DecodePlan) -> _Split:
        chains = min(plan.chains, self.heads)
        waves = ceil_div(self.heads, chains * plan.readers)
        waves = min(waves, self.heads // chains)
        heads = ceil_div(self.heads, chains * waves)
        return _Split(chains, waves, heads, plan.readers // heads)

    def _layout(self, plan: DecodePlan) -> SoftmaxLayout:
        mask, mask_rows = self.attention.mask, 0
        if mask:
            mask_rows = self.rows if mask.varies_with(self._groups[1]) else 1
        return SoftmaxLayout(
            heads=self._split(plan).heads,
            rows=self.rows,
            width=self.width,
            keys=plan.object_bytes // (self.width * bf16.size),
            mask_rows=mask_rows,
            mask_item=mask.element_bytes if mask else 0,
            result_item=self.attention.result.element_bytes,
            room=plan.input_bytes(self.target),
        )

    def fits(self, plan: DecodePlan) -> bool:
        keys, rest = divmod(plan.object_bytes, self.width * bf16.size)
        if rest or keys % LANES or not 0 < keys <= PARTIAL_ROWS or not self._split(plan).readers:
            return False
        layout = self._layout(plan)
        results = layout.heads * layout.result_bytes
        outputs = max(layout.record_bytes, results)
        has_room = layout.heads * layout.record_bytes <= layout.room and layout.objects > 0
        return has_room and outputs <= plan.output_bytes

    def cycles(self, plan: DecodePlan) -> float:
        return self._cycles(plan, self.attention.size(self.attention.keys))

    def _cycles(self, plan: DecodePlan, keys: int) -> float:
        split, step = self._split(plan), self._layout(plan).keys
        objects = ceil_div(max(1, keys), step)
        busiest = split.waves * ceil_div(objects, split.readers)
        scores = busiest * step * self.rows * _CYCLES_PER_SCORE * (1 + self.width / 64)
        streaming = self.streaming_cycles(plan, 2 * self.heads * objects, 2 * busiest)
        return max(streaming, scores) + 2 * self.object_cycles(plan)

    # The cores' code.

    @cached_property
    def _key(self) -> Hashable:
        return self.attention.family(ReuseStrategy.COMBINE), self.heads, self.rows

    @property
    def program(self) -> Mapping[Hashable, int]:
        return {self._key: _MERGE_BYTES}

    @property
    def reader_program(self) -> Mapping[Hashable, int]:
        return {self._key: _READER_BYTES + self._score_mod_bytes}

    @property
    def _score_mod_bytes(self) -> int:
        ops = self.attention.op.score_mod.ops if self.attention.op.score_mod else ()
        size = sum(op_cost(op.name, exact=False).program_bytes for op in ops)
        return least_epilogue_bytes(size) * self.attention.modifies_scores

    def emit(self, array: Builder, plan: DecodePlan) -> None:
        split, layout = self._split(plan), self._layout(plan)
        sizes = loop_sizes(array, self.operands)
        staged = self._staged(array, sizes, layout.keys)
        keys = self._seen(array, Polynomial.of(sizes[self.attention.keys[0]]), layout.keys)
        given = _Keys(*map(array.parameter, keys, _Keys._fields))
        softmax = Softmax(self.attention, layout)
        per_object = self._cycles(plan, layout.keys * split.readers) / split.readers / split.waves

        with array.waves([split.waves], keys.objects * ceil(per_object)) as (wave,):
            first = wave * split.chains if split.waves > 1 else Polynomial.of(0)

            def heads_of(writer: Writer, chain: Number) -> Share:
                return share(writer, self.heads, split.chains * split.waves, first + chain)

            shares = [heads_of(array, chain) for chain in range(split.chains)]
            _Host(array, plan, split, layout, staged).write(shares, keys)
            for core in array.cores():
                if core["chain"] >= split.chains or core["link"] > plan.readers:
                    continue
                link = Link(core, plan)
                if core["link"] == plan.readers:
                    _merge(link, softmax, split, heads_of(core, core["chain"]).size, given)
                else:
                    chain, place = link.position()
                    _read(link, softmax, split, heads_of(core, chain).size, place, given)

    def _staged(self, array: Builder, sizes: Mapping[int, Index], keys: int) -> list[HostArray]:
        each, (heads, rows) = self.attention, self._groups
        key_width, value_width = (each.key.width_loop,), (each.value.width_loop,)

        def staged(operand: Operand, *groups: Loops) -> HostArray:
            multiples = [keys if group == each.keys else 1 for group in groups]
            masked = [number for number, group in enumerate(groups) if group == each.keys]
            return Tiling(operand, groups, multiples).broadcast().stage(array, sizes, masked)

        return [
            staged(each.query, heads, rows, key_width),
            staged(each.key.operand, heads, each.keys, key_width),
            staged(each.value.operand, heads, each.keys, value_width),
            staged(each.result, heads, rows, value_width),
            *([staged(each.mask, heads, rows, each.keys)] if each.mask else []),
        ]

    def _seen(self, array: Builder, keys: Polynomial, step: int) -> _Keys:
        """There is at least one object, though none of its keys may be seen."""
        lowest, highest = self.attention.band or (-UNBOUNDED, UNBOUNDED)
        query = keys - 1 if self.attention.op.from_end else Polynomial.of(0)
        first, stop = Polynomial.of(0), keys
        if lowest > -UNBOUNDED:
            first = array.maximum(query + lowest, 0)
        if highest < UNBOUNDED:
            stop = array.maximum(array.minimum(query + (highest + 1), keys), 0)
        end = array.maximum(steps_in(array, stop, step), 1)
        start = array.minimum(array.floor_div(first, step), end - 1) if first != 0 else first
        return _Keys(first, stop, start, end - start)


def _rounds(writer: Writer, split: _Split, layout: SoftmaxLayout, keys: _Keys) -> Iterator[Share]:
    """Write the loop over the rounds. Yield a round's objects."""
    most = split.readers * layout.objects
    count = steps_in(writer, keys.objects, most)
    with writer.repeat(count.materialize(writer.builder), "round") as number:
        done = Polynomial.of(number) * most
        yield Share(keys.first_object + done, writer.minimum(keys.objects - done, most))


def _run(writer: Writer, split: _Split, objects: Share, index: Number) -> tuple[Share, Polynomial]:
    """Return the objects that a reader takes, and how many of them are its own.

    One that has none still takes one, and sees none of its keys.
    """
    own = share(writer, objects.size, split.readers, index)
    return Share(objects.first + own.first, writer.maximum(own.size, 1)), own.size


def _read(
    link: Link, softmax: Softmax, split: _Split, heads: Polynomial, place: Polynomial, keys: _Keys
) -> None:
    core, layout = link.core, softmax.layout
    link.broadcast(steps_in(core, heads * layout.head_bytes, BURST_BYTES) * BURST_BYTES)
    head, busy = core.floor_div(place, split.readers, "head"), heads * split.readers
    is_busy = core.maximum(core.minimum(busy - place, 1), 0, "is_busy")
    for objects in _rounds(core, split, layout, keys):
        run, own = _run(core, split, objects, place - head * split.readers)
        start = run.first * layout.keys
        seen = keys.first - start, core.minimum(keys.stop - start, own * layout.keys)
        softmax.attend(link, head, run.size * is_busy, *seen)
        size = layout.record_bytes
        link.gather(core.minimum(place, busy) * size, is_busy * size, BURST_BYTES)


def _merge(link: Link, softmax: Softmax, split: _Split, heads: Polynomial, keys: _Keys) -> None:
    core, layout = link.core, softmax.layout
    with core.loop(0, heads, "head") as head:
        softmax.reset(link, link.inputs, Polynomial.of(head) * layout.record_bytes)
    for _ in _rounds(core, split, layout, keys):
        with core.loop(0, heads, "head") as head, core.loop(0, split.readers):
            link.receive(link.outputs, layout.record_bytes)
            softmax.merge(link, Polynomial.of(head))
    with core.loop(0, heads, "head") as head:
        softmax.normalize(link, Polynomial.of(head))
    link.send_results(heads * layout.result_bytes)


class _Host(NamedTuple):
    array: Builder
    plan: DecodePlan
    split: _Split
    layout: SoftmaxLayout
    staged: list[HostArray]

    def write(self, shares: list[Share], seen: _Keys) -> None:
        array, plan, split, layout, (queries, keys, values, results, *masks) = self
        for chain, heads in enumerate(shares):
            filler = self._filler(heads.size * layout.head_bytes, plan.object_bytes)
            axes = self._rows(queries, heads)
            array.fetch_piece("stream", plan.stream(chain, 0), queries.fifo, *axes, filler=filler)
        for objects in _rounds(array, split, layout, seen):
            runs = list(self._runs(shares, objects))
            for mask in masks:
                for stream, head, first, count in runs:
                    start = head * mask.strides[0] + first
                    axes = [(0, layout.mask_rows, mask.strides[1]), (start, count, 1)]
                    size = count * (layout.mask_rows * layout.mask_item)
                    filler = self._filler(size, plan.object_bytes)
                    array.fetch_piece("stream", stream, mask.fifo, *axes, filler=filler)
            for cache in (keys, values):
                for stream, head, first, count in runs:
                    start = head * cache.strides[0] + first * cache.strides[1]
                    axes = [(0, count, cache.strides[1]), (start, layout.width, 1)]
                    array.fetch_piece("stream", stream, cache.fifo, *axes)
        for chain, heads in enumerate(shares):
            size = heads.size * layout.result_bytes
            filler = self._filler(size, RESULT_OBJECT_BYTES)
            array.store_piece(
                "result",
                plan.first_vector_core(chain),
                results.fifo,
                *self._rows(results, heads),
                filler=filler,
            )

    def _runs(
        self, shares: list[Share], objects: Share
    ) -> Iterator[tuple[int, Polynomial, Polynomial, Polynomial]]:
        """Yield each busy reader's stream, head, first key and number of keys."""
        array, step = self.array, self.layout.keys
        runs = [_run(array, self.split, objects, index)[0] for index in range(self.split.readers)]
        for reader in range(self.split.heads * self.split.readers):
            head, index = divmod(reader, self.split.readers)
            for chain, heads in enumerate(shares):
                is_busy = array.maximum(array.minimum(heads.size - head, 1), 0)
                first, count = runs[index].first * step, runs[index].size * is_busy * step
                yield self.plan.stream(chain, reader), heads.first + head, first, count

    def _rows(self, host: HostArray, heads: Share) -> list[Axis]:
        layout = self.layout
        return [(*heads, host.strides[0]), (0, layout.rows, host.strides[1]), (0, layout.width, 1)]

    def _filler(self, size: Polynomial, unit: int) -> Polynomial:
        return steps_in(self.array, size, unit) * unit - size
