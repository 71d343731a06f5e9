"""Which of some alike kernels share a plan, and with it a configuration of the array."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from amdaie_passes.diagnostics import OpError
from amdaie_passes.target.timing import Timing

_Kernel = TypeVar("_Kernel")
_Plan = TypeVar("_Plan")
_SearchedKernel = TypeVar("_SearchedKernel", contravariant=True)


class _Search(Protocol[_SearchedKernel, _Plan]):
    @property
    def timing(self) -> Timing: ...
    def best(self, kernels: Sequence[_SearchedKernel], /) -> _Plan: ...
    def cost(self, kernel: _SearchedKernel, plan: _Plan, /) -> float: ...


def shared_plans(
    search: _Search[_Kernel, _Plan], kernels: Sequence[_Kernel]
) -> Iterator[tuple[Sequence[_Kernel], _Plan]]:
    """One plan for all, but for those that gain more from a plan of their own than it costs."""
    try:
        shared = search.best(kernels)
    except OpError:  # No plan suits them all.
        if len(kernels) == 1:
            raise
        yield from shared_plans(search, kernels[: len(kernels) // 2])
        yield from shared_plans(search, kernels[len(kernels) // 2 :])
        return
    # Going to a configuration of its own and back again takes two changes.
    price = 2 * search.timing.configuration_change_cycles
    for kernel in kernels if len(kernels) > 1 else ():
        if (cost := search.cost(kernel, shared)) < price:
            continue
        own = search.best([kernel])
        if cost - search.cost(kernel, own) > price:
            yield [kernel], own
            yield from shared_plans(search, [other for other in kernels if other is not kernel])
            return
    yield kernels, shared
