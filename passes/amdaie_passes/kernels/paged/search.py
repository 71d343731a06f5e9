"""The candidate plans of a paged attention.

Key heads that go side by side share the firmware's tasks for a page. Queries that share a core or a
team share the unpacking. Splits share the rest, and pay for it in each round.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

from amdaie_passes.integers import divisors
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.plan import PagedPlan
from amdaie_passes.tile import TEAM_SIZES, Batches, Search

_Search = Search[PagedAttention, PagedPlan]

_ROWS, _KEYS = (64, 32, 16, 8, 4), (64, 32, 16)
_LEAST_SHARE = 32
"""A core unpacks this many columns at a time."""


def plans(search: _Search, kernels: Sequence[PagedAttention]) -> Batches[PagedPlan]:
    tiles = search.varied(PagedPlan.ones(), [{"m": m, "n": n} for m, n in product(_ROWS, _KEYS)])
    is_whole = (tiles.m % kernels[0].attention.mac.m == 0) & (tiles.n % _KEYS[-1] == 0)
    candidates = tiles.where(is_whole & (tiles.n > 0)).varied(list(_grids(search, kernels[0])))
    candidates = candidates.where(candidates.folded_heads <= candidates.m)
    yield 0, search.double_buffered(kernels, candidates, "packed_depth")


def _grids(search: _Search, kernel: PagedAttention) -> Iterator[dict[str, int]]:
    geometry, rows = kernel.geometry, search.rows
    # A core divides by the keys of a step, so the splits are a power of two.
    powers = [1 << power for power in range(search.columns.bit_length())]
    # A core has no room for the code of both a team and a scale that the softmax cannot apply.
    largest = 1 if kernel.attention.modifies_scores else geometry.width // _LEAST_SHARE
    teams = [size for size in TEAM_SIZES if size <= largest]
    for splits, groups, key_heads, folded, team in product(
        search.allowed("kv_splits", powers),
        search.allowed("q_groups", divisors(geometry.key_heads)),
        search.allowed("key_heads", divisors(geometry.key_heads)),
        search.allowed("folded_heads", divisors(geometry.group)[::-1]),
        search.allowed("team", teams),
    ):
        if geometry.key_heads % (groups * key_heads) or rows % team:
            continue
        room = search.columns // splits // groups * rows // key_heads
        for cores in search.allowed("q_cores", range(team, room + 1, team)):
            # A group has whole columns, and so shim channels of its own.
            if groups == 1 or key_heads * cores % rows == 0:
                grid = {"kv_splits": splits, "q_groups": groups, "key_heads": key_heads}
                grid |= {"q_cores": cores, "query_heads": gcd(geometry.group // folded, cores)}
                yield grid | {"rows": rows, "folded_heads": folded, "team": team}
