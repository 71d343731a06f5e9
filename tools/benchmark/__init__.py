"""Modelled speed on the emulator, and the host's own speed: `python -m tools.benchmark`."""
