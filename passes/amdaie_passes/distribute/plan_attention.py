"""Choose each attention's plan by modelled cost, and which attentions share a configuration.

    func.func @self      ->    func.func @self {amdaie.configuration = "self", amdaie.plan = {...}}
    func.func @cross           func.func @cross {amdaie.configuration = "self", amdaie.plan = {...}}

Lengths, heads and the band reach the cores at run time, so attentions that differ only in those
can run the same programs.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.dialects.hal import target_of
from amdaie_passes.distribute.attention.kernel import Attention, match_attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.search import Search
from amdaie_passes.distribute.plan_attribute import PLAN
from amdaie_passes.distribute.sharing import shared_plans
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.settings import (
    ATTENTION_SCOPE,
    CONFIGURATION,
    ReuseStrategy,
    array_of,
    asked_strategy,
    fall_back,
    plan_overrides,
)
from amdaie_passes.target.timing import timing_of


@dataclass(frozen=True)
class PlanAttention(ModulePass):
    """Choose tiles, and how the array splits heads, queries and keys, for each attention."""

    name = "amdaie-plan-attention"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = (f for f in op.ops if isinstance(f, func.FuncOp) and PLAN not in f.attributes)
        attentions = [each for function in functions if (each := match_attention(function))]
        if not attentions:
            return
        overrides = plan_overrides(op, Plan.names(), ATTENTION_SCOPE)
        search = Search(*array_of(op), timing_of(target_of(op)), overrides)
        alike: dict[tuple[ReuseStrategy, Hashable], list[Attention]] = defaultdict(list)
        for attention in attentions:
            way = _way(search, attention)
            # A chain of packets holds a whole pass, so the number of keys is part of it.
            keys = attention.size(attention.keys) if way is ReuseStrategy.PACKET else None
            alike[way, (_geometry(attention), keys)].append(attention)
        for (way, _), sharers in alike.items():
            for group, plan in shared_plans(replace(search, way=way), sharers):
                for attention in group:
                    attention.function.attributes[CONFIGURATION] = group[0].function.sym_name
                    plan.attach_to(attention.function)


def _way(search: Search, attention: Attention) -> ReuseStrategy:
    """The way to plan for. Only `packet` limits the plans."""
    if (way := asked_strategy(attention.function)) is not ReuseStrategy.PACKET:
        return ReuseStrategy.COMBINE
    if not attention.has_fixed_keys:
        obstacle = "its keys differ from pass to pass, or their number is dynamic"
    elif not replace(search, way=way).candidates([attention]):
        obstacle = "it has too many keys for a memory tile's BDs to hold a whole pass"
    else:
        return way
    fall_back(attention.function, way, obstacle)
    return ReuseStrategy.COMBINE


def _geometry(attention: Attention) -> Hashable:
    """All that the cores' routines depend on, besides the plan."""
    op, mask = attention.op, attention.mask
    return (
        *((operand.width, operand.is_transposed) for operand in (attention.key, attention.value)),
        mask and (mask.type.element_type, attention.mask_has_rows),
        attention.result.type.element_type,
        op.scale,
        op.score_mod and fingerprint(op.score_mod),
        op.nan_if_empty,
    )
