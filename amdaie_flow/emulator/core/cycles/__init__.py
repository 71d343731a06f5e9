"""Models a block's cycles, ideally scheduled and as Peano would: see docs/core-model.md."""

from amdaie_flow.emulator.core.cycles.blocks import BlockCycles, Cycles, model_cycles
from amdaie_flow.emulator.core.cycles.peano.banks import BANK_BITS, STALL_PARTS

__all__ = ["BANK_BITS", "STALL_PARTS", "BlockCycles", "Cycles", "model_cycles"]
