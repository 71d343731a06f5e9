"""npu1 and npu2 are data. Passes ask a `Target`; none tests a device's name."""

from amdaie_passes.target.description import (
    Direction,
    DmaLimits,
    MacShape,
    Target,
    Tile,
    TileKind,
    TileSpec,
)
from amdaie_passes.target.devices import TARGETS, target_named

__all__ = [
    "TARGETS",
    "Direction",
    "DmaLimits",
    "MacShape",
    "Target",
    "Tile",
    "TileKind",
    "TileSpec",
    "target_named",
]
