"""The cycles that an ideal schedule of core IR would take: see docs/core-model.md."""

from amdaie_flow.emulator.core.cycles.blocks import BlockCycles, model_cycles

__all__ = ["BlockCycles", "model_cycles"]
