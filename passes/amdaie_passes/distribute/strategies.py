"""Choose how a kernel's extra inputs reach its cores: as the user asked, or as is cheapest."""

from dataclasses import replace

from amdaie_passes.settings import ReuseStrategy, asked_strategy, fall_back
from amdaie_passes.tile.search import K, P, Search

_MARGIN = 0.03
"""Another strategy must save this share of a dispatch's time, since the estimates are no closer."""

_NO_PLAN = {
    ReuseStrategy.PACKET: "no plan has waves so short that a memory tile's BDs hold a whole one",
    ReuseStrategy.REPROGRAM: (
        "no plan has waves so few and so short that the instruction stream holds them"
    ),
}


def search_as_asked(combining: Search[K, P], kernel: K) -> Search[K, P]:
    """Return the search for the strategy that the user named, if that can apply."""
    strategy = asked_strategy(kernel.function)
    if strategy is None or strategy is ReuseStrategy.COMBINE or not kernel.has_extra_inputs:
        return combining
    search, obstacle = replace(combining, strategy=strategy), kernel.obstacle(strategy)
    if obstacle is None and search.cheapest([kernel]):
        return search
    fall_back(kernel.function, strategy, obstacle or _NO_PLAN[strategy])
    return combining


def cheaper_strategy(
    search: Search[K, P], kernel: K, plan: P, price: int
) -> tuple[Search[K, P], P] | None:
    """Under `auto`, find a strategy and a plan that beat `plan` by more than `price`."""
    if asked_strategy(kernel.function) or not kernel.has_extra_inputs:
        return None
    cost, choice = search.cost(kernel, plan), None
    bound = cost - price - _MARGIN * (cost + search.timing.launch_cycles)
    for strategy in (ReuseStrategy.PACKET, ReuseStrategy.REPROGRAM):
        is_safe = strategy is ReuseStrategy.PACKET or kernel.target.reprograms_memory_tiles
        other = replace(search, strategy=strategy)
        if is_safe and not kernel.obstacle(strategy) and (found := other.cheapest([kernel], bound)):
            choice, bound = (other, found), other.cost(kernel, found)
    return choice
