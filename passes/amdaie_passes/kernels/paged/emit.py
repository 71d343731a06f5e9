"""A paged attention's program. For each tile of queries a core takes the prefix, then the chunk."""

from functools import partial
from math import ceil

from amdaie_passes.building import Number
from amdaie_passes.kernels.attention.core import OnlineSoftmax
from amdaie_passes.kernels.attention.kernel import UNBOUNDED
from amdaie_passes.kernels.attention.sweep import Bounds, Sweep
from amdaie_passes.kernels.attention.wiring import key_tile
from amdaie_passes.kernels.paged.cost import Estimate
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.plan import PagedPlan, dense_rows, packed_tile
from amdaie_passes.kernels.paged.sequence import Batch, Lengths, steps
from amdaie_passes.kernels.paged.sources import Dense, Header, Packed
from amdaie_passes.kernels.paged.transfers import HostProgram
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, Core


def emit(array: Builder, kernel: PagedAttention, plan: PagedPlan) -> None:
    geometry, batch = kernel.geometry, Batch(array, kernel)
    tokens = None if batch.has_starts else array.parameter(batch.tokens, "tokens")
    # The longest wave is that of a sequence with all the tokens, and a full row of the table.
    rounds = array.floor_div(batch.tokens, plan.group_queries) + 1
    keys = rounds * (batch.capacity + batch.tokens + plan.keys_per_step)
    step_cycles = Estimate(kernel, plan, timing_of(kernel.target)).step_cycles
    heads = geometry.key_heads // plan.wave_key_heads, geometry.group // plan.wave_heads
    # A loop over one wave would only take up the cores' program memory.
    counts: list[Number] = [batch.sequences, *(count for count in heads if count > 1)]
    with array.waves(counts, keys * ceil(step_cycles / plan.keys_per_step)) as (sequence, *blocks):
        wave = [sequence, *(blocks.pop(0) if count > 1 else Polynomial.of(0) for count in heads)]
        for core in array.cores():
            first_head = wave[1] * plan.wave_key_heads + core["q_group"] * plan.key_heads
            _write_core(core, kernel, plan, first_head, tokens)
        HostProgram(array, kernel, plan, batch, wave).write()
    ReuseStrategy.COMBINE.attach_to(kernel.function)


def _write_core(
    core: Core,
    kernel: PagedAttention,
    plan: PagedPlan,
    first_head: Polynomial,
    tokens: Polynomial | None,
) -> None:
    """Without `tokens`, the header tells the length of the chunk."""
    attention, layout = kernel.attention, packed_tile(kernel, plan)
    tiles = [key_tile(attention, plan, each).type for each in (attention.key, attention.value)]
    header = Header(core, layout)
    lengths = Lengths(header.number(0), tokens or header.number(2) - header.number(1))
    packed = Packed(plan, tiles, layout, header, first_head)
    dense = Dense(plan, tiles, dense_rows(kernel, plan).rows)

    def sweep(query: Number, keys: Polynomial, keys_after: int, split: int) -> Sweep:
        bounds = Bounds(Polynomial.of(-UNBOUNDED), Polynomial.of(keys_after), keys)
        return Sweep(bounds, Polynomial.of(query), 0, steps(core, plan, keys, split))

    with core.loop(0, lengths.rounds(core, plan), "round") as round_:
        queries = partial(dense.queries, core)
        softmax = OnlineSoftmax(core, attention, plan, queries, plan.folded_heads)
        # A stream's cores go in step, so one that skipped a tile would only wait for the others.
        attend = partial(softmax.attend, skips_unseen=False)
        # Every split gets as many tiles of the cache as the first.
        attend(sweep(0, lengths.prefix, UNBOUNDED, split=0), packed)
        query = Polynomial.of(round_) * plan.group_queries
        attend(sweep(query, lengths.seen_tokens(core, plan, round_), 0, core["kv_split"]), dense)
        softmax.finish()
