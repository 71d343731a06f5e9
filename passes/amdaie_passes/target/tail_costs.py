"""Rough sizes and speeds of elementwise tails, for the planner."""

from collections.abc import Sequence

from amdaie_passes.target.description import Target


def tail_cost(target: Target, op_names: Sequence[str], exact: bool) -> tuple[int, float]:
    """Bytes of program, and cycles for each 16 elements."""
    weight = sum(12 if name.startswith("math.") else 1 + 4 * exact for name in op_names)
    return 200 + 60 * weight, 2 + 2 * weight
