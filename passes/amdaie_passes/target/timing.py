"""How long things take: the one table that the planner and the emulator both read.

Every figure was measured on silicon by others, or is fitted to such measurements:

- xdna-emu: FIM43-Redeye/xdna-emu, its findings and cycle costs. It covers npu1 only, so npu2
  is assumed to take as many cycles.
- Taka: Taka et al., "Striking the Balance", arXiv 2512.13282.
- npu-lab: AbhiramJayasankar/ryzenai-npu-lab, experiment 013.
- ignite-xdna: jdominick05/ignite-xdna, `docs/SILICON.md`.

`python -m tools.benchmark calibration` fits DDR's rate and overheads, and `core_derating`.
"""

from dataclasses import dataclass

from amdaie_passes.target.description import Target

_DDR_ALIGNMENT_BYTES = 32


@dataclass(frozen=True)
class Timing:
    """Cycles are those of the cores' clock."""

    clock_hz: int
    stream_bytes_per_cycle: int
    ddr_bytes_per_second: float
    """Reads plus writes of all shim channels together, in endless contiguous runs."""
    ddr_run_overhead_bytes: float
    """Each contiguous run occupies DDR as if it were this much longer."""
    ddr_ragged_overhead_bytes: float
    """Longer still, if it is shorter than a burst and no multiple of 32 bytes."""
    ddr_burst_bytes: int
    launch_seconds: float
    """What the host's submit and wait add to a run."""
    configuration_change_seconds: float
    core_derating: float
    """Cycles of a core compiled by Peano, for each cycle of an ideal schedule."""
    watchdog_seconds: float = 2.0
    """The driver (amd/xdna-driver) may kill a run that takes longer."""

    # DMAs, from xdna-emu.
    bd_cycles: int = 6
    """From one BD's last word to the next one's first, with its locks ready."""
    memory_tile_release_cycles: int = 63
    """From a memory tile BD's last word until its lock release can be seen."""
    shim_read_task_cycles: int = 290
    shim_write_task_cycles: int = 180

    # The firmware, from xdna-emu.
    instruction_cycles: int = 100
    masked_write_cycles: int = 210
    block_word_cycles: int = 13
    """For each word of a block write, on top of `instruction_cycles`."""

    def ddr_cycles_per_byte(self, run_bytes: float) -> float:
        """How long a byte occupies DDR, which all channels share, in runs of this length."""
        # No branch, since the planner passes an array of lengths.
        is_ragged = (run_bytes < self.ddr_burst_bytes) & (run_bytes % _DDR_ALIGNMENT_BYTES != 0)
        overhead = self.ddr_run_overhead_bytes + is_ragged * self.ddr_ragged_overhead_bytes
        return self.clock_hz / self.ddr_bytes_per_second * (1 + overhead / run_bytes)

    def block_write_cycles(self, words: int) -> int:
        return self.instruction_cycles + words * self.block_word_cycles

    @property
    def launch_cycles(self) -> int:
        return round(self.launch_seconds * self.clock_hz)

    @property
    def configuration_change_cycles(self) -> int:
        return round(self.configuration_change_seconds * self.clock_hz)

    @property
    def watchdog_cycles(self) -> int:
        return round(self.watchdog_seconds * self.clock_hz)


def _npu1(target: Target) -> Timing:
    # The run's overhead comes from ignite-xdna's machine, which alone was timed on short aligned
    # runs; the rest from Taka's, at this clock. The ragged overhead rests on one row.
    return Timing(
        clock_hz=target.clock_hz,
        stream_bytes_per_cycle=target.stream_bytes_per_cycle,
        ddr_bytes_per_second=19e9,
        ddr_run_overhead_bytes=57,
        ddr_ragged_overhead_bytes=145,
        ddr_burst_bytes=target.shim_burst_bytes,
        launch_seconds=100e-6,  # npu-lab: 79 to 170 µs.
        configuration_change_seconds=3.4e-3,  # Taka.
        core_derating=2.37,
    )


def _npu2(target: Target) -> Timing:
    # The peak is not fitted: it is the best that long copies reached (mlir-aie, 63 to 68 GB/s).
    return Timing(
        clock_hz=target.clock_hz,
        stream_bytes_per_cycle=target.stream_bytes_per_cycle,
        ddr_bytes_per_second=68e9,
        ddr_run_overhead_bytes=101,
        ddr_ragged_overhead_bytes=0,
        ddr_burst_bytes=target.shim_burst_bytes,
        launch_seconds=82e-6,  # mlir-air's smallest kernels.
        configuration_change_seconds=4.9e-3,  # Taka.
        core_derating=1.96,
    )


_TIMINGS = {"npu1": _npu1, "npu2": _npu2}


def timing_of(target: Target) -> Timing:
    return _TIMINGS[target.name](target)
