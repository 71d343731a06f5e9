"""A paged attention's streams and buffers, and the choice of its tiles and its grid.

Each split has two streams, broadcast to its cores. One brings the cache, still packed. The other
brings what is bf16: the queries, and the chunk's keys and values.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, i8

from amdaie_passes.building import type_of
from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.wiring import (
    key_tile,
    query_tile,
    result_stream,
    softmax_buffers,
)
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.target.attention_costs import unpack_cycles
from amdaie_passes.tile import Batches, Buffer, PerPlan, Search, Stream, Wiring

_Search = Search[PagedAttention, AttentionPlan]

_TILES = ((64, 64), (64, 32), (32, 32), (32, 16), (16, 16))
"""These count queries and keys. The queries travel as whole tiles of keys."""
_USUAL_CHUNK = 32
"""Plans assume this for a number of tokens that is known only at run time."""
_MOST_KV_SPLITS = 4
"""They unpack tiles as fast as the firmware can order them, and each needs its own copy of Q."""
_L2_DEPTH = 4
"""This keeps DDR busy while the cores are between waves."""
_FETCH_CYCLES = 130
"""The firmware's four tasks take this for each key of a split, at the smallest page size."""


def wiring(kernel: PagedAttention, plan: AttentionPlan) -> Wiring:
    attention, size = kernel.attention, PackedTile(kernel.geometry, plan.n).bytes
    keys = replace(key_tile(attention, plan, attention.key), name="dense")
    # The next packed tile arrives while a core unpacks this one.
    packed = Buffer("packed", i8, (size,), depth=2)
    inputs = [
        Stream(tile, part, ("kv_split",), depth=_L2_DEPTH, separate="kv_split")
        for tile, part in ((packed, (size,)), (keys, (plan.n, attention.key.width)))
    ]
    private = [
        Buffer("header", i8, (HEADER_BYTES,)),
        query_tile(attention, plan).untyped("queries"),
        keys.untyped("unpacked"),
        *softmax_buffers(attention, plan),
    ]
    output = result_stream(attention, plan, separate="column")
    return Wiring(plan.grid, inputs, output, private, attention.stack_bytes)


def plans(search: _Search, kernels: Sequence[PagedAttention]) -> Batches[AttentionPlan]:
    """Take the most queries that fit a core, then the fewest waves, then the most splits.

    Each wave reads a head's whole prefix, and each core unpacks its split's share of that.
    """
    kernel, tokens = kernels[0], _tokens(search, kernels[0])
    tiles = AttentionPlan.ones().varied([{"m": m, "n": n} for m, n in _TILES])
    is_filled = tiles.m <= round_up(max(1, tokens), _TILES[-1][0])
    tiles = tiles.where(np.flatnonzero(is_filled & search.fits_cores(kernels, tiles))[:1])

    def grid(cores: int) -> dict[str, int]:
        room = min(search.columns // ceil_div(cores, search.rows), _MOST_KV_SPLITS)
        splits = 1 << room.bit_length() - 1  # A core divides by the keys of a step.
        heads = gcd(kernel.geometry.group, cores)
        return {"kv_splits": splits, "q_cores": cores, "query_heads": heads, "rows": search.rows}

    grids = tiles.varied([grid(1 + more) for more in range(search.rows * search.columns)])
    yield 0, grids.where(np.lexsort((-grids.kv_splits, _sweeps(kernel, grids, tokens)))[:1])


def cost(search: _Search, kernel: PagedAttention, plans: AttentionPlan) -> PerPlan:
    sweeps = kernel.geometry.key_heads * _sweeps(kernel, plans, _tokens(search, kernel))
    return sweeps * kernel.attention.size(kernel.attention.keys) * cycles_per_key(kernel, plans)


def cycles_per_key(kernel: PagedAttention, plan: AttentionPlan) -> PerPlan:
    costs, geometry = kernel.attention.costs, kernel.geometry
    step = 2 * costs.matmul.on(plan.m, geometry.width, plan.n) + costs.step.on(plan.m, plan.n)
    for cached in (geometry.keys, geometry.values):
        step += unpack_cycles(cached.bits, plan.n, geometry.width)
    return np.maximum(step / plan.keys_per_step, _FETCH_CYCLES)


def _tokens(search: _Search, kernel: PagedAttention) -> int:
    tokens = type_of(kernel.op.query).get_shape()[0]
    return search.overrides.get("chunk", _USUAL_CHUNK) if tokens == DYNAMIC_INDEX else tokens


def _sweeps(kernel: PagedAttention, plans: AttentionPlan, tokens: int) -> PerPlan:
    """Count how often each key head's prefix is read."""
    rounds = ceil_div(max(tokens, 1), plans.group_queries)
    return kernel.geometry.group // plans.query_heads * rounds
