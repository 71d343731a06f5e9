"""The plans that are worth a look for some attentions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.kernel import Attention
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.tile import Batches, PerPlan, Search

_Search = Search[Attention, AttentionPlan]

_QUERY_TILES = (64, 32, 16, 8, 4)
_KEY_TILES = (64, 32, 16)
_KV_SPLITS = (1, 2, 4, 8)
_MASK_STEPS = (1, 2, 4, 8, 32)
"""These are all powers of two, since a core divides by them."""


def plans(search: _Search, attentions: Sequence[Attention]) -> Batches[AttentionPlan]:
    plans = _tiles(search, attentions).varied(list(_grids(search, attentions)))
    for attention in attentions:
        plans = plans.where(_has_even_q_cores(attention, plans))
    if search.strategy is ReuseStrategy.PACKET:
        # A chain of packets stays in its column, and holds whole runs of masks.
        steps = ceil_div(attentions[0].size(attentions[0].keys), plans.keys_per_step)
        plans = plans.where((plans.q_cores <= plans.rows) & (steps % plans.mask_steps == 0))
        # The packet-switched design is one that splits the keys, wherever the array lets it.
        split = search.fitting(attentions, plans.where(plans.kv_splits > 1))
        plans = split if split.count else plans
    yield 0, replace(plans, is_ragged=_is_ragged(search, attentions, plans))


def _is_ragged(search: _Search, attentions: Sequence[Attention], plans: AttentionPlan) -> PerPlan:
    is_ragged = np.full(plans.count, search.overrides.get("is_ragged", 0) != 0)
    for each in attentions:
        is_ragged |= not all(operand.type.has_static_shape() for operand in each.operands)
        is_ragged |= each.size(each.queries) % plans.block[-1] != 0
        is_ragged |= each.size(each.keys) % plans.keys_per_step != 0
    return is_ragged.astype(np.int64)


def _tiles(search: _Search, attentions: Sequence[Attention]) -> AttentionPlan:
    first, tiles = attentions[0], AttentionPlan.ones()
    choices = {
        "m": [m for m in _QUERY_TILES if m % first.mac.m == 0],
        "n": _KEY_TILES,
        "mask_steps": _MASK_STEPS if first.mask else (1,),
    }
    for name, values in choices.items():
        tiles = tiles.varied([{name: value} for value in search.allowed(name, values)])
    tiles = search.double_buffered(attentions, tiles, "depth")
    return tiles.where(np.isin(tiles.depth, (1, 2)) & search.fits_cores(attentions, tiles))


def _grids(search: _Search, attentions: Sequence[Attention]) -> Iterator[dict[str, int]]:
    """The cores that share a stream fill whole columns."""
    heads = search.overrides.get("query_heads") or max(a.size(a.query_heads) for a in attentions)
    spans = range(1, search.columns + 1)
    choices = {
        # Masks cut a sweep into many transfers, so the firmware would serve one group at a time.
        "q_groups": [1] if attentions[0].mask else spans,
        "key_heads": spans,
        "kv_splits": _KV_SPLITS,
        "rows": range(1, search.rows + 1),
    }
    for numbers in product(*map(search.allowed, choices, choices.values())):
        groups, key_heads, splits, rows = numbers
        most = search.columns // (groups * key_heads * splits)
        widths = range(1, 1 + (most if rows == search.rows else min(most, 1)))
        for cores in search.allowed("q_cores", (rows * width for width in widths)):
            for count in search.allowed("query_heads", range(1, min(cores + 1, 2 * heads))):
                if cores % count == 0:
                    yield dict(zip(choices, numbers, strict=True), q_cores=cores, query_heads=count)


def _has_even_q_cores(attention: Attention, plans: AttentionPlan) -> PerPlan:
    """Their tiles travel together, so they must be evenly spaced, and divide where columns do."""
    rows, tiles = plans.rows, plans.query_tiles
    divides = np.maximum(rows, tiles) % np.minimum(rows, tiles) == 0
    is_alone = (plans.q_groups == 1) & (attention.mask is None)
    is_even = divides & is_alone & attention.lies_evenly(plans.group_queries)
    return (plans.query_heads == 1) | (tiles == 1) | is_even
