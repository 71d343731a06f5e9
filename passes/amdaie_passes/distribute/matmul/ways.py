"""Which way a product's extra operands take: the one that was asked for, or the cheapest."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Product
from amdaie_passes.distribute.matmul.search import Search
from amdaie_passes.settings import ReuseStrategy, asked_strategy, fall_back

_MARGIN = 0.03
"""The share of a dispatch's time that another way must save, since the estimates are no closer."""

_OBSTACLES = {
    ReuseStrategy.PACKET: "no plan has K runs so few that a memory tile's BDs hold a whole pass",
    ReuseStrategy.REPROGRAM: (
        "no plan has waves so few and so short that the instruction stream holds them"
    ),
}


class Choice(NamedTuple):
    search: Search
    plan: Plan
    cost: float


def search_as_asked(search: Search, product: Product) -> Search:
    """For the way that the user named, if it can apply. `search` is for `combine`."""
    way = asked_strategy(product.function)
    if way is None or way is ReuseStrategy.COMBINE or not product.extras:
        return search
    if not product.is_static:
        fall_back(product.function, way, f"its shape is dynamic, and {way.value} fixes it")
    elif choice := _best(search, product, way):
        return choice.search
    else:
        fall_back(product.function, way, _OBSTACLES[way])
    return search


def terms_of_sharing(search: Search, product: Product) -> Hashable:
    """What products must agree in, beyond their factors, to share a configuration."""
    if search.way is ReuseStrategy.COMBINE:
        return None
    extras = tuple((product.extent(extra), extra.type.element_type) for extra in product.extras)
    results = tuple(result.element_bytes for result in product.results)
    return search.way, search.rows, product.size(product.depth), extras, results


def cheaper_way(search: Search, product: Product, plan: Plan, is_shared: bool) -> Choice | None:
    """Under `auto`, a way that beats `combine` with `plan`, the change of configuration counted."""
    if asked_strategy(product.function) or not product.extras or not product.is_static:
        return None
    timing, cost = search.timing, search.cost(product, plan)
    bar = cost - _MARGIN * (cost + timing.launch_cycles)
    bar -= 2 * timing.configuration_change_cycles if is_shared else 0
    # No way can do better than to bring the extra operands for nothing.
    bare = replace(product, extras=())
    if bar <= 0 or search.cost(bare, search.best([bare])) >= bar:
        return None
    ways = [
        ReuseStrategy.PACKET,
        *([ReuseStrategy.REPROGRAM] if product.target.reprograms_memory_tiles else []),
    ]
    choices = (choice for way in ways if (choice := _best(search, product, way)))
    return min((each for each in choices if each.cost < bar), key=_cost, default=None)


def _best(search: Search, product: Product, way: ReuseStrategy) -> Choice | None:
    """Where the whole array will not do, the better of the two tallest that will."""
    choices = []
    for rows in range(search.rows, 0, -1):
        smaller = replace(search, rows=rows, way=way)
        if np.size(smaller.candidates([product]).m):
            plan = smaller.best([product])
            choices.append(Choice(smaller, plan, replace(search, way=way).cost(product, plan)))
            if plan.rows == search.rows or len(choices) == 2:
                break
    return min(choices, key=_cost, default=None)


def _cost(choice: Choice) -> float:
    return choice.cost
