"""Some kernels of one kind, with the plan that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from amdaie_passes.tile import Kernel, Plan, Search, Wiring
from amdaie_passes.tile.account import unshared_bytes


@dataclass(frozen=True, eq=False)
class Group:
    search: Search[Any, Any]
    kernels: Sequence[Kernel]
    plan: Plan
    first_column: int | None = None
    """From here on it has the columns of its search to itself, and others have the rest."""

    @cached_property
    def costs(self) -> dict[str, float]:
        """Give each kernel's cycles, by its name."""
        return {each.name: float(self.search.cost(each, self.plan)) for each in self.kernels}

    @property
    def cost(self) -> float:
        return sum(self.costs.values())

    @property
    def wiring(self) -> Wiring:
        """Return the wiring of the kernel that needs the most memory."""
        return max(self.search.wirings(self.kernels, self.plan), key=unshared_bytes)
