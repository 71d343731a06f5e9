"""What each intrinsic does, written on demand as a function of host IR."""

from amdaie_flow.emulator.core.models import (  # noqa: F401  They fill the table.
    control,
    conversions,
    elementary,
    lanewise,
    memory,
    moves,
    multiply,
)
from amdaie_flow.emulator.core.models.table import INTRINSICS

__all__ = ["INTRINSICS"]
