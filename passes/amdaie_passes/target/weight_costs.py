"""Models the loops that read packed weights. Tests hold them within 20% of the real ones."""

from typing import Any, NamedTuple

from amdaie_passes.target.description import Target
from amdaie_passes.weight_formats import BlockFloatFormat, CodeFormat, Offset, WeightFormat

DOT_BYTES = 1500
"""`amdaie.codes.dot` takes this much program, once for all formats."""


class WeightCost(NamedTuple):
    call: int
    per_weight: float
    """Both are derated cycles."""
    program_bytes: int

    def on(self, weights: Any) -> Any:
        return self.call + weights * self.per_weight


_UNPACK = {"aie2": {4: 0.08, 8: 0.13}, "aie2p": {4: 0.055, 8: 0.1}}
_OFFSET = {"aie2": 0.025, "aie2p": 0.012}


def unpack_cost(target: Target, format: CodeFormat) -> WeightCost:
    offset = 0 if format.offset is Offset.NONE else _OFFSET[target.isa]
    return WeightCost(100, _UNPACK[target.isa][format.bits] + offset, 1400)


def gemv_cost(format: WeightFormat) -> WeightCost:
    """The cycles include those of `amdaie.codes.dot`, and are the same on both ISAs."""
    if isinstance(format, BlockFloatFormat):
        return WeightCost(200, 0.07, 1000)
    return WeightCost(200, 0.14 * format.planes, 900)
