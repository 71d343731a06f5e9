"""Choose each product's plan by modelled cost, and which products share a configuration.

    func.func @up      ->    func.func @up {amdaie.configuration = "up", amdaie.plan = {...}}
    func.func @down          func.func @down {amdaie.configuration = "up", amdaie.plan = {...}}

Changing the configuration takes longer than most layers, so products of the same operand types and
layouts share a plan, unless their tails overflow a core's program or one gains more on its own.
The plan also depends on the way that extra operands take: see `matmul/ways.py`.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.dialects.hal import target_of
from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Product, match_product
from amdaie_passes.distribute.matmul.search import Search
from amdaie_passes.distribute.matmul.ways import cheaper_way, search_as_asked, terms_of_sharing
from amdaie_passes.distribute.plan_attribute import PLAN
from amdaie_passes.distribute.sharing import shared_plans
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.settings import CONFIGURATION, ReuseStrategy, array_of, plan_overrides
from amdaie_passes.target.timing import timing_of

_MAIN_BYTES = 2048
_KERNEL_BYTES = 5120
_BRANCH_BYTES = 400


@dataclass(frozen=True)
class PlanMatmul(ModulePass):
    """Choose tiles and an array shape for each matrix product."""

    name = "amdaie-plan-matmul"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = (f for f in op.ops if isinstance(f, func.FuncOp) and PLAN not in f.attributes)
        products = [product for function in functions if (product := match_product(function))]
        if not products:
            return
        combining = Search(
            *array_of(op), timing_of(target_of(op)), plan_overrides(op, Plan.names())
        )
        searches = {product: search_as_asked(combining, product) for product in products}
        alike: dict[Hashable, list[Product]] = defaultdict(list)
        for product, search in searches.items():
            layouts = (product.lhs.k_contiguous, product.rhs.k_contiguous)
            kernel = (product.element_type, product.uses_block_float)
            alike[kernel, layouts, terms_of_sharing(search, product)].append(product)
        for sharers in chain.from_iterable(map(_within_program_memory, alike.values())):
            for group, plan in shared_plans(search := searches[sharers[0]], sharers):
                _settle(search, group, plan)


def _settle(search: Search, group: Sequence[Product], plan: Plan) -> None:
    """Give `plan` to all of `group` but those that a way of their own serves better."""
    staying = []
    for product in group:
        if choice := cheaper_way(search, product, plan, is_shared=len(group) > 1):
            _attach([product], choice.plan, choice.search.way)
        else:
            staying.append(product)
    _attach(staying, plan, search.way)


def _attach(group: Sequence[Product], plan: Plan, way: ReuseStrategy) -> None:
    for product in group:
        product.function.attributes[CONFIGURATION] = group[0].function.sym_name
        plan.attach_to(product.function)
        if way is not ReuseStrategy.COMBINE:
            way.attach_to(product.function)


def _within_program_memory(products: Sequence[Product]) -> list[list[Product]]:
    groups: list[list[Product]] = []
    for product in products:
        room = product.target.program_bytes
        group = next((g for g in groups if _program_bytes([*g, product]) <= room), None)
        if group is None:
            groups.append(group := [])
        group.append(product)
    return groups


def _program_bytes(products: Sequence[Product]) -> int:
    kernels = {(product.lhs.is_unsigned, product.rhs.is_unsigned) for product in products}
    tails = {_tail_identity(product): product.tail_cost[0] for product in products}
    tail_bytes = sum(tails.values()) + len(tails) * _BRANCH_BYTES
    return _MAIN_BYTES + len(kernels) * _KERNEL_BYTES + tail_bytes


def _tail_identity(product: Product) -> Hashable:
    extents = tuple(product.extent(extra) for extra in product.extras)
    return extents, fingerprint(product.tail.body)
