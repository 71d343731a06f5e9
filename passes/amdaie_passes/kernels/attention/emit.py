"""An attention's program: the host sends each wave its queries, and the keys that they see."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from math import ceil

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.core import OnlineSoftmax
from amdaie_passes.kernels.attention.cost import Estimate
from amdaie_passes.kernels.attention.kernel import UNBOUNDED, Attention, KeyOperand
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.sweep import Bounds, Sweep
from amdaie_passes.kernels.attention.wiring import tilings
from amdaie_passes.patterns.polynomial import Polynomial, product
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, Core, loop_sizes

_At = Mapping[str, int]


class _Streamed:
    """A core clears the padding that would reach a result, so the operands' may hold anything."""

    def __init__(self, attention: Attention, plan: AttentionPlan, queries_left: Polynomial) -> None:
        self._attention, self._is_ragged = attention, plan.is_ragged
        self._queries_left = queries_left
        self._key_width = attention.size((attention.key.width_loop,))
        self._keys_left = Polynomial.of(0)

    def queries(self, core: Core) -> SSAValue:
        """A row of padding could raise the other rows' maxima, which changes how they round."""
        chunks = core.read("queries")
        count, *shape = type_of(chunks).get_shape()
        is_narrow = self._key_width < self._attention.key.width
        if not (self._is_ragged or is_narrow):
            return chunks
        with core.repeat(count) as number:
            chunk, before = core.part(chunks, shape, number), Polynomial.of(number) * shape[1]
            if self._is_ragged:
                core.clear(chunk, core.maximum(self._queries_left - before, 0), along_rows=False)
            if is_narrow:
                core.clear(chunk, self._key_width, along_rows=True)
        return chunks

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        tile, key, self._keys_left = core.read("keys"), self._attention.key, bounds.keys
        if self._key_width < key.width:
            core.clear(tile, self._key_width, along_rows=not key.is_transposed)
        return tile

    def values(self, core: Core) -> SSAValue:
        tile, is_transposed = core.read("values"), self._attention.value.is_transposed
        if self._is_ragged:
            # Viewed as a chunk of queries is, a tile of that shape needs no routine of its own.
            whole = core.part(tile, type_of(tile).get_shape(), 0)
            core.clear(whole, core.maximum(self._keys_left, 0), along_rows=is_transposed)
        return tile


def emit(array: Builder, attention: Attention, plan: AttentionPlan) -> None:
    sizes = loop_sizes(array, attention.operands)
    queries, keys, values, *masks, result = (
        each.stage(array, sizes, () if each.operand is attention.mask else range(len(each.groups)))
        for each in tilings(attention, plan)
    )
    key_count = Polynomial.of(sizes[attention.keys[0]])
    query_count = product(sizes[loop] for loop in attention.queries)
    bounds = _bounds(array, attention, query_count, key_count)
    if plan.is_ragged:
        query_count = array.parameter(query_count, "query_count")
    estimate = Estimate(attention, plan, timing_of(attention.target))
    cycles = key_count * ceil(estimate.step_cycles / plan.keys_per_step) + ceil(
        estimate.wave_cycles
    )

    with array.waves([*map(array.count, result.sizes, plan.block)], cycles) as wave:
        batch, key_head, query_head, query = map(Polynomial.__mul__, wave, plan.block)
        starts = _group_starts(array, plan, wave, query)
        sweeps = [Sweep.of(array, plan, bounds, start) for start in starts]

        def in_rows(core: _At, column: Number = 0) -> tuple[Number, ...]:
            row = starts[core["q_group"]] + core["q_tile"] * plan.m
            return batch, key_head + core["kv_head"], query_head + core["q_head"], row, column

        def in_mask(run: Sweep, core: _At) -> tuple[Number, ...]:
            return in_rows(core, run.key_at(0, plan, core["kv_split"]))

        def in_keys(operand: KeyOperand, run: Sweep, step: Number, core: _At) -> tuple[Number, ...]:
            key: Number = run.key_at(step, plan, core["kv_split"])
            return batch, key_head + core["kv_head"], *operand.oriented(key, 0)

        array.fetch("queries", queries, in_rows)
        for group, sweep in enumerate(sweeps):
            if attention.has_fixed_keys:
                # These are the same steps as constants, since a chain of packets has to know them.
                steps = ceil_div(attention.size(attention.keys), plan.keys_per_step)
                sweep = replace(sweep, first=0, stop=steps)
            with sweep.runs(array, plan) if masks else nullcontext(sweep) as run:
                for mask in masks:
                    array.fetch("masks", mask, partial(in_mask, run), stride=plan.keys_per_step)
                with array.loop(run.first, run.stop, "step") as step:
                    array.fetch("keys", keys, partial(in_keys, attention.key, run, step), group)
                    array.fetch(
                        "values", values, partial(in_keys, attention.value, run, step), group
                    )

        for core in array.cores():
            sweep = sweeps[core["q_group"]]
            first_query = sweep.first_query + core["q_tile"] * plan.m
            source = _Streamed(attention, plan, query_count - first_query)
            softmax = OnlineSoftmax(core, attention, plan, partial(source.queries, core))
            with sweep.runs(core, plan) if masks else nullcontext(sweep) as run:
                softmax.attend(run, source, core.read("masks") if masks else None)
            softmax.finish()
        array.store("result", result, in_rows)


def _bounds(array: Builder, attention: Attention, queries: Polynomial, keys: Polynomial) -> Bounds:
    """The bounds are parameters, so one program serves every length, with a band or without."""
    lowest, highest = attention.band or (-UNBOUNDED, UNBOUNDED)
    shift = (keys - queries) * (attention.band is not None and attention.op.from_end is not None)
    return Bounds(*map(array.parameter, (shift + lowest, shift + highest, keys), Bounds._fields))


def _group_starts(
    array: Builder, plan: AttentionPlan, wave: list[Polynomial], query: Polynomial
) -> list[Polynomial]:
    """Return each group's first query. In every other wave the groups go in reverse order.

    Under a causal band, later queries see more keys. This way each group gets as many.
    """
    step = Polynomial.of(plan.group_queries)
    if plan.q_groups > 1:
        is_reversed = array.apply(lambda i: i % 2, sum(wave, Polynomial.of(0)), "is_reversed")
        query += step * is_reversed * (plan.q_groups - 1)
        step -= step * is_reversed * 2
    return [query + step * group for group in range(plan.q_groups)]
