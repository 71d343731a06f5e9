"""The emulator raises a fault where hardware would hang or go wrong without a word."""

from amdaie_passes.errors import Error


class HardwareFault(Error):
    """The bytes would fail on an NPU. The message names the tile and the cause."""
