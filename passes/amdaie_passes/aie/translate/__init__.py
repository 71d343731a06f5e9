"""Between `aie` IR and what the hardware takes: register writes and firmware instructions."""

from amdaie_passes.aie.translate.device import configuration
from amdaie_passes.aie.translate.sequence import instruction_ops, instructions, is_static

__all__ = ["configuration", "instruction_ops", "instructions", "is_static"]
