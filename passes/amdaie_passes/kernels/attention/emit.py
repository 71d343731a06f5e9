"""An attention's program: the host sends each wave its queries, and the keys that they see."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from math import ceil

from xdsl.ir import SSAValue

from amdaie_passes.building import Number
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
    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        return core.read("keys")

    def values(self, core: Core) -> SSAValue:
        return core.read("values")


def emit(array: Builder, attention: Attention, plan: AttentionPlan) -> None:
    sizes = loop_sizes(array, attention.operands)
    queries, keys, values, *masks, result = (
        tiling.stage(array, sizes) for tiling in tilings(attention, plan)
    )
    key_count = Polynomial.of(sizes[attention.keys[0]])
    bounds = _bounds(array, attention, product(sizes[i] for i in attention.queries), key_count)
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
            softmax = OnlineSoftmax(core, attention, plan, partial(core.read, "queries"))
            sweep = sweeps[core["q_group"]]
            with sweep.runs(core, plan) if masks else nullcontext(sweep) as run:
                softmax.attend(run, _Streamed(), core.read("masks") if masks else None)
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
