"""This one table says how long things take, to both the planner and the emulator.

Every figure was measured on silicon by others, or is fitted to such measurements. docs/timing.md
gives the source of each, and `python -m tools.benchmark calibration` holds the table against them.
"""

from dataclasses import dataclass, replace

from amdaie_passes.errors import Error
from amdaie_passes.target.description import Target

_DDR_ALIGNMENT_BYTES = 32


@dataclass(frozen=True)
class Timing:
    """The costs on one measured machine. Cycles are those of the cores' clock."""

    machine: str
    clock_hz: int
    stream_bytes_per_cycle: int
    ddr_bytes_per_second: float
    """All shim channels together read this much, in endless contiguous runs."""
    ddr_write_bytes_per_second: float
    """Writes go at this rate, and reads and writes take turns."""
    ddr_run_overhead_bytes: float
    """Each contiguous run occupies DDR as if it were this much longer."""
    ddr_ragged_overhead_bytes: float
    """A run is longer still if it is shorter than a burst and no multiple of 32 bytes."""
    ddr_burst_bytes: int
    launch_seconds: float
    """The host's submit and wait add this to a run."""
    context_switch_seconds: float
    """A run in another context than the last one pays this."""
    configuration_change_seconds: float
    """Planners assume this for a change of the whole array inside one context."""
    core_derating: float
    """Core code that no rule of Peano's scheduler covers takes this many times its ideal cycles."""
    watchdog_seconds: float = 2.0
    """The driver (amd/xdna-driver) may kill a run that takes longer."""

    # The firmware loads another PDI of the same context. amd/IRON fitted these on npu1.
    pdi_load_seconds: float = 52e-6
    pdi_core_seconds: float = 45e-6

    # AMD's two token tests on npu2 decide these two. npu1 is assumed to take as long.
    token_latency_seconds: float = 1.56e-6
    """A token reaches the firmware this long after its task ends. Other work can hide it."""
    token_seconds: float = 0.72e-6
    """The firmware spends this on each token that it takes, even one that is already there."""

    # The host stages an operand by a strided copy in NumPy.
    host_bytes_per_second: float = 4e9
    host_copy_seconds: float = 20e-6
    """Each copy takes this much more, however small."""

    # FIM43-Redeye/xdna-emu measured the DMAs and the firmware on npu1 at 1 GHz.
    bd_cycles: int = 6
    """These pass from one BD's last word to the next one's first, with its locks ready."""
    memory_tile_release_cycles: int = 63
    """These pass from a memory tile BD's last word until its lock release can be seen."""
    shim_read_task_cycles: int = 290
    shim_write_task_cycles: int = 180
    instruction_cycles: int = 100
    masked_write_cycles: int = 210
    block_word_cycles: int = 13
    """Each word of a block write adds this to `instruction_cycles`."""

    def ddr_cycles_per_byte(self, run_bytes: float, *, writing: bool = False) -> float:
        """Says how long a byte occupies DDR, which all channels share, in runs of this length."""
        # There is no branch on the length, since the planner passes an array of them.
        is_ragged = (run_bytes < self.ddr_burst_bytes) & (run_bytes % _DDR_ALIGNMENT_BYTES != 0)
        overhead = self.ddr_run_overhead_bytes + is_ragged * self.ddr_ragged_overhead_bytes
        rate = self.ddr_write_bytes_per_second if writing else self.ddr_bytes_per_second
        return self.clock_hz / rate * (1 + overhead / run_bytes)

    def block_write_cycles(self, words: int) -> int:
        return self.instruction_cycles + words * self.block_word_cycles

    def pdi_load_cycles(self, cores: int) -> int:
        return self._cycles(self.pdi_load_seconds + cores * self.pdi_core_seconds)

    @property
    def token_cycles(self) -> int:
        return self._cycles(self.token_seconds)

    @property
    def token_latency_cycles(self) -> int:
        return self._cycles(self.token_latency_seconds)

    @property
    def token_wait_cycles(self) -> int:
        """A whole wait for one token keeps the firmware busy this long."""
        return self.instruction_cycles + self.token_cycles

    @property
    def launch_cycles(self) -> int:
        return self._cycles(self.launch_seconds)

    @property
    def context_switch_cycles(self) -> int:
        return self._cycles(self.context_switch_seconds)

    @property
    def configuration_change_cycles(self) -> int:
        return self._cycles(self.configuration_change_seconds)

    @property
    def watchdog_cycles(self) -> int:
        return self._cycles(self.watchdog_seconds)

    def _cycles(self, seconds: float) -> int:
        return round(seconds * self.clock_hz)


def _npu1(target: Target) -> Timing:
    """This is Taka et al.'s Ryzen 9 7940HS. Nobody timed its writes apart from its reads."""
    return Timing(
        machine="npu1-1ghz",
        clock_hz=target.clock_hz,
        stream_bytes_per_cycle=target.stream_bytes_per_cycle,
        ddr_bytes_per_second=19e9,
        ddr_write_bytes_per_second=19e9,
        ddr_run_overhead_bytes=57,  # Only the faster machine was timed on short aligned runs.
        ddr_ragged_overhead_bytes=145,
        ddr_burst_bytes=target.shim_burst_bytes,
        launch_seconds=100e-6,
        context_switch_seconds=3.4e-3,
        configuration_change_seconds=0.87e-3,  # This is a PDI of 16 cores, and a launch.
        core_derating=2.37,
    )


def _fast_npu1(slow: Timing) -> Timing:
    """This is ignite-xdna's Ryzen 7 8700G. A write takes it 73 ns, and the rest scale alike."""
    return replace(
        slow,
        machine="npu1-1.8ghz",
        clock_hz=1_800_000_000,
        ddr_bytes_per_second=35.1e9,
        ddr_write_bytes_per_second=56e9,
        launch_seconds=120e-6,
        context_switch_seconds=0.75e-3,
        instruction_cycles=131,
        masked_write_cycles=275,
        block_word_cycles=17,
    )


def _npu2(target: Target) -> Timing:
    """DDR's rates are not fitted: they are the most that any npu2 has read, and has moved."""
    return Timing(
        machine="npu2",
        clock_hz=target.clock_hz,
        stream_bytes_per_cycle=target.stream_bytes_per_cycle,
        ddr_bytes_per_second=58e9,
        ddr_write_bytes_per_second=68e9,
        ddr_run_overhead_bytes=70,
        ddr_ragged_overhead_bytes=0,
        ddr_burst_bytes=target.shim_burst_bytes,
        launch_seconds=82e-6,
        context_switch_seconds=2.67e-3,
        configuration_change_seconds=0.3e-3,  # The instruction stream writes a GEMM's registers.
        core_derating=1.96,
    )


_TIMINGS = {"npu1": _npu1, "npu2": _npu2}
_OTHER_MACHINES = {"npu1": (_fast_npu1,)}


def timings_of(target: Target) -> tuple[Timing, ...]:
    """Gives every measured machine with this NPU, the default first."""
    default = _TIMINGS[target.name](target)
    return default, *(other(default) for other in _OTHER_MACHINES.get(target.name, ()))


def timing_of(target: Target, machine: str | None = None) -> Timing:
    timings = timings_of(target)
    for timing in timings:
        if machine in (None, timing.machine):
            return timing
    known = " and ".join(timing.machine for timing in timings)
    raise Error(f"no machine '{machine}' is modelled for {target.name}, which has {known}")
