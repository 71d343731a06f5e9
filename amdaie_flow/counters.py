"""The emulator counts these in a run. They live apart, since the NPU's path never imports it."""

from dataclasses import dataclass

from amdaie_passes.target import Tile


@dataclass(frozen=True)
class Counters:
    cycles: int
    """These are modelled from the first instruction to the last, with ideally scheduled cores."""
    derated_cycles: int
    """These have the cores scheduled as Peano is predicted to, and stalls on banks."""
    executed_macs: int
    cores: frozenset[Tile]
    """These cores multiplied or, in a run without any matmul, ran."""
    ddr_bytes: int
    """The shims read and wrote this much."""
    instruction_bytes: int
