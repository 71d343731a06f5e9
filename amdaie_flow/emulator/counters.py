"""What the emulator counts in one run."""

from dataclasses import dataclass

from amdaie_passes.target import Tile


@dataclass(frozen=True)
class Counters:
    cycles: int
    """Modelled, from the first instruction to the last, with ideally scheduled cores."""
    derated_cycles: int
    """The same, with cores as slow as Peano's published kernels."""
    executed_macs: int
    cores: frozenset[Tile]
    """Those that multiplied or, in a run without any product, those that ran."""
    ddr_bytes: int
    """Read and written by the shims."""
    instruction_bytes: int
