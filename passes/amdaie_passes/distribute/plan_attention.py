"""Choose each attention's plan by modelled cost, and which attentions share a configuration.

    func.func @self      ->    func.func @self {amdaie.configuration = "self", amdaie.plan = {...}}
    func.func @cross           func.func @cross {amdaie.configuration = "self", amdaie.plan = {...}}

Lengths, heads and the band reach the cores at run time, so attentions that differ only in those
can run the same programs.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from amdaie_passes.dialects.hal import target_of
from amdaie_passes.distribute.attention.kernel import Attention, match_attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.search import Search
from amdaie_passes.distribute.plan_attribute import PLAN
from amdaie_passes.distribute.settings import (
    ATTENTION_SCOPE,
    CONFIGURATION,
    Way,
    array_of,
    asked_way,
    plan_overrides,
)
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.target.timing import timing_of


@dataclass(frozen=True)
class PlanAttention(ModulePass):
    """Choose tiles, and how the array splits heads, queries and keys, for each attention."""

    name = "amdaie-plan-attention"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        alike: dict[Hashable, list[Attention]] = defaultdict(list)
        for function in op.ops:
            if not isinstance(function, func.FuncOp) or PLAN in function.attributes:
                continue
            if attention := match_attention(function):
                alike[_geometry(attention)].append(attention)
        for attentions in alike.values():
            plan = _search(op).best(attentions)
            for attention in attentions:
                name = attentions[0].function.sym_name.data
                attention.function.attributes[CONFIGURATION] = StringAttr(name)
                plan.attach_to(attention.function)


def _search(module: ModuleOp) -> Search:
    rows, columns = array_of(module)
    overrides = plan_overrides(module, Plan.names(), ATTENTION_SCOPE)
    if asked_way(module) is Way.PACKET:
        # The packet-switched design is the one that splits the keys over a square of cores.
        overrides = {"stages": 1 << min(rows, columns).bit_length() - 1} | overrides
    return Search(rows, columns, timing_of(target_of(module)), overrides)


def _geometry(attention: Attention) -> Hashable:
    """All that the cores' routines depend on, besides the plan."""
    op, mask = attention.op, attention.mask
    return (
        *((operand.width, operand.is_transposed) for operand in (attention.key, attention.value)),
        mask and (mask.type.element_type, attention.mask_has_rows),
        attention.result.type.element_type,
        op.scale,
        op.change and fingerprint(op.change),
        op.nan_if_empty,
    )
