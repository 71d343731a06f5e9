"""Models a block's cycles, ideally scheduled and as Peano would: see docs/core-model.md."""

from amdaie_flow.emulator.core.cycles.blocks import BlockCycles, Cycles, model_cycles

__all__ = ["BlockCycles", "Cycles", "model_cycles"]
