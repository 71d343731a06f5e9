"""The candidate plans of a paged attention, and their modelled cycles.

Key heads that go side by side share the firmware's tasks for a page. Queries that share a core
share its unpacking. Splits share the rest, and pay for it in each round.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX

from amdaie_passes.building import type_of
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import FIELDS
from amdaie_passes.kernels.paged.plan import PagedPlan, packed_tile, wiring
from amdaie_passes.target.attention_costs import unpack_cycles
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import Batches, PerPlan, Search, Transfers

_Search = Search[PagedAttention, PagedPlan]

_TILES = ((64, 64), (64, 32), (64, 16), (32, 32), (32, 16), (16, 16))
"""These count rows and keys. The queries travel as whole tiles of keys."""
_USUAL_CHUNK = 32
_USUAL_PREFIX = 4096
"""Plans assume these numbers of tokens where only the run knows them."""
_STEP_CYCLES = 100
"""A step's locks and bounds take this long."""
_HEADER_TASKS = 5
_TASKS_OF_A_TILE = 2
"""A tile of bf16 takes a task for its rows, and one for the zeros that fill it up."""


def plans(search: _Search, kernels: Sequence[PagedAttention]) -> Batches[PagedPlan]:
    tiles = search.varied(PagedPlan.ones(), [{"m": m, "n": n} for m, n in _TILES])
    candidates = tiles.varied(list(_grids(search, kernels[0])))
    is_valid = (candidates.folded_heads <= candidates.m) & (candidates.m % candidates.n == 0)
    is_valid &= (candidates.n % _TILES[-1][1] == 0) & (candidates.n > 0)
    yield 0, search.double_buffered(kernels, candidates.where(is_valid), "packed_depth")


def _grids(search: _Search, kernel: PagedAttention) -> Iterator[dict[str, int]]:
    geometry, rows = kernel.geometry, search.rows
    # A core divides by the keys of a step, so the splits are a power of two.
    powers = [1 << power for power in range(search.columns.bit_length())]
    for splits, key_heads, folded in product(
        search.allowed("kv_splits", powers),
        search.allowed("key_heads", _divisors(geometry.key_heads)),
        search.allowed("folded_heads", _divisors(geometry.group)[::-1]),
    ):
        room = search.columns // splits * rows // key_heads
        for cores in search.allowed("q_cores", range(1, room + 1)):
            heads = int(np.gcd(geometry.group // folded, cores))
            grid = {"kv_splits": splits, "key_heads": key_heads, "q_cores": cores, "rows": rows}
            yield grid | {"query_heads": heads, "folded_heads": folded}


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]


def cost(search: _Search, kernel: PagedAttention, plans: PagedPlan) -> PerPlan:
    geometry, timing, (tokens, prefix) = kernel.geometry, search.timing, _lengths(search, kernel)
    transfers = Transfers(kernel, wiring(kernel, plans), timing)
    task = transfers.task_cycles + timing.token_wait_cycles / FIELDS
    dense = transfers.wiring.stream("dense").part_bytes / timing.stream_bytes_per_cycle

    cached = ceil_div(prefix, plans.keys_per_step) * step_cycles(kernel, plans, timing)
    # Key heads take the chunk's tiles in turn, since a core has room for only one.
    own_step = np.maximum(_attend_cycles(kernel, plans) + 2 * dense, 4 * task * plans.kv_splits)
    seen = (tokens + np.minimum(tokens, plans.group_queries)) / 2
    own = np.maximum(seen / plans.keys_per_step, 1 / plans.kv_splits) * plans.key_heads * own_step
    tasks = plans.chains * _TASKS_OF_A_TILE * (plans.kv_splits + 1)
    queries = np.maximum(tasks * task, plans.chains * plans.m / plans.n * dense)
    merges = (plans.kv_splits - 1) * kernel.attention.costs.merge.on(plans.m, geometry.width)

    waves = geometry.key_heads // plans.key_heads * (geometry.group // plans.wave_heads)
    rounds = ceil_div(tokens, plans.group_queries)
    header = _HEADER_TASKS * plans.kv_splits * task
    return waves * (header + rounds * (queries + cached + own + merges))


def step_cycles(kernel: PagedAttention, plan: PagedPlan, timing: Timing) -> PerPlan:
    """Each split takes a tile of the cache in this time."""
    geometry, transfers = kernel.geometry, Transfers(kernel, wiring(kernel, plan), timing)
    core = _attend_cycles(kernel, plan)
    for cached in (geometry.keys, geometry.values):
        core = core + unpack_cycles(cached.bits, plan.n, geometry.width, cached.blocks)
    stream = packed_tile(kernel, plan).bytes / timing.stream_bytes_per_cycle
    core = np.where(plan.packed_depth > 1, np.maximum(core, stream), core + stream)
    # A page is one chain of BDs. A token frees two, if other splits gave them time to finish.
    page: PerPlan = FIELDS * transfers.task_cycles - (FIELDS - 1) * timing.instruction_cycles
    page += timing.token_wait_cycles / np.where(plan.kv_splits > 2, 2, 1)
    return np.maximum(core, plan.keys_per_step // np.gcd(geometry.page_size, plan.n) * page)


def _attend_cycles(kernel: PagedAttention, plan: PagedPlan) -> PerPlan:
    costs, width = kernel.attention.costs, kernel.geometry.width
    products = costs.matmul.on(plan.m, width, plan.n) + costs.matmul.on(plan.m, plan.n, width)
    return products + costs.step.on(plan.m, plan.n) + _STEP_CYCLES


def _lengths(search: _Search, kernel: PagedAttention) -> tuple[int, int]:
    """Return the tokens to expect in a sequence's chunk, and in its prefix."""
    tokens = type_of(kernel.op.query).get_shape()[0]
    sequences, pages = type_of(kernel.op.block_table).get_shape()
    if tokens == DYNAMIC_INDEX:
        tokens = search.overrides.get("chunk", _USUAL_CHUNK)
    elif sequences != DYNAMIC_INDEX:
        tokens = ceil_div(tokens, max(sequences, 1))
    prefix = _USUAL_PREFIX if pages == DYNAMIC_INDEX else pages * kernel.geometry.page_size
    return max(tokens, 1), min(prefix, _USUAL_PREFIX)
