"""The emulator runs the bytes that an NPU would get, and fails where the hardware would."""

from amdaie_flow.emulator.emulator import Emulator
from amdaie_flow.emulator.fault import HardwareFault

__all__ = ["Emulator", "HardwareFault"]
