"""Choose each kernel's plan by modelled cost, and which kernels share a configuration.

    func.func @up      ->    func.func @up {amdaie.configuration = "up", amdaie.plan = {...}}
    func.func @down          func.func @down {amdaie.configuration = "up", amdaie.plan = {...}}

Changing the configuration takes longer than many kernels do. So the kernels of a family share a
plan, unless their code overflows a core or one gains more on its own. Kernels of different kinds
then share a configuration if one has a plan with the other's connections that costs little more.
Last, groups that take turns may get a few columns each (`amdaie.columns`) of one configuration.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from amdaie_passes.core_budget import budget_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.distribute.group import Group
from amdaie_passes.distribute.partitions import partitioned
from amdaie_passes.distribute.strategies import cheaper_strategy, search_as_asked
from amdaie_passes.kernels import KINDS
from amdaie_passes.settings import CONFIGURATION, ReuseStrategy, confine, take_calls
from amdaie_passes.tile import Kernel, Search
from amdaie_passes.tile.kernel import CHAINED
from amdaie_passes.tile.plan import PLAN


class PlanKernels(ModulePass):
    name = "amdaie-plan"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [f for f in op.ops if isinstance(f, func.FuncOp) and PLAN not in f.attributes]
        calls = take_calls(op)
        for function in functions:
            if any(function.sym_name.data in names for names in calls):
                function.attributes[CHAINED] = UnitAttr()
        groups: list[Group] = []
        for kind in KINDS:
            if kernels := [kernel for each in functions if (kernel := kind.match(each))]:
                groups += _groups(Search.of(kind, op, KINDS), kernels)
        configurations = _configurations(groups)
        lone = [first for first, *others in configurations if not others]
        configurations = [each for each in configurations if len(each) > 1]
        for configuration in configurations + partitioned(lone, calls):
            name = configuration[0].kernels[0].function.sym_name
            for group in configuration:
                for kernel in group.kernels:
                    kernel.function.attributes[CONFIGURATION] = name
                    group.plan.attach_to(kernel.function)
                    if (first := group.first_column) is not None:
                        confine(kernel.function, range(first, first + group.search.columns))
                    if group.search.strategy is not ReuseStrategy.COMBINE:
                        group.search.strategy.attach_to(kernel.function)


def _groups(combining: Search[Any, Any], kernels: Sequence[Kernel]) -> Iterator[Group]:
    families: dict[Hashable, list[list[Kernel]]] = defaultdict(list)
    searches = {kernel: search_as_asked(combining, kernel) for kernel in kernels}
    for kernel, search in searches.items():
        family = families[search.strategy, kernel.family(search.strategy)]
        members = next((each for each in family if _fits_program_memory([*each, kernel])), None)
        if members is None:
            family.append(members := [])
        members.append(kernel)
    for members in (members for family in families.values() for members in family):
        for group in _with_shared_plans(searches[members[0]], members):
            yield from _with_cheaper_strategies(group)


def _fits_program_memory(kernels: Sequence[Kernel]) -> bool:
    """A kernel whose code the others have anyway costs nothing, even beyond the budget."""
    pieces = {key: size for kernel in kernels for key, size in kernel.program.items()}
    largest = max(sum(kernel.program.values()) for kernel in kernels)
    budget = min(budget_of(kernel.function).program_bytes for kernel in kernels)
    return sum(pieces.values()) <= max(budget, largest)


def _round_trip_cycles(search: Search[Any, Any]) -> int:
    """Going to a configuration of one's own and back again takes two changes."""
    return 2 * search.timing.configuration_change_cycles


def _with_shared_plans(search: Search[Any, Any], kernels: Sequence[Kernel]) -> Iterator[Group]:
    """Give all one plan, but for those that gain more from a plan of their own than it costs."""
    try:
        shared = search.best(kernels)
    except OpError:  # No plan suits them all.
        if len(kernels) == 1:
            raise
        yield from _with_shared_plans(search, kernels[: len(kernels) // 2])
        yield from _with_shared_plans(search, kernels[len(kernels) // 2 :])
        return
    for kernel in kernels if len(kernels) > 1 else ():
        bound = search.cost(kernel, shared) - _round_trip_cycles(search)
        if own := search.cheapest([kernel], below=bound):
            yield Group(search, [kernel], own)
            yield from _with_shared_plans(search, [each for each in kernels if each is not kernel])
            return
    yield Group(search, kernels, shared)


def _with_cheaper_strategies(group: Group) -> Iterator[Group]:
    staying, price = [], _round_trip_cycles(group.search) if len(group.kernels) > 1 else 0
    for kernel in group.kernels:
        if choice := cheaper_strategy(group.search, kernel, group.plan, price):
            yield Group(choice[0], [kernel], choice[1])
        else:
            staying.append(kernel)
    if staying:
        yield replace(group, kernels=staying)


def _configurations(groups: Sequence[Group]) -> list[list[Group]]:
    """The dearest groups keep their plans, and cheaper ones of other kinds try to join them."""
    configurations: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: -group.cost):
        for configuration in configurations:
            if joining := _beside(configuration, group):
                configuration.append(joining)
                break
        else:
            configurations.append([group])
    return configurations


def _beside(configuration: Sequence[Group], group: Group) -> Group | None:
    everyone = [*configuration, group]
    if (
        group.search.kind is configuration[0].search.kind
        or any(each.search.strategy is not ReuseStrategy.COMBINE for each in everyone)
        or not _fits_program_memory([kernel for each in everyone for kernel in each.kernels])
    ):
        return None
    search = replace(group.search, beside=[each.wiring for each in configuration])
    plan = search.cheapest(group.kernels, below=group.cost + _round_trip_cycles(search))
    return plan and replace(group, plan=plan)
