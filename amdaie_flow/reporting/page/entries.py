"""Joins the rows of a report with what the module's bytes say about each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from amdaie_flow.reporting.page.design import Design, design_of
from amdaie_flow.reporting.page.roofline import Place, Roof
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Kernel
from amdaie_flow.runtime.report import Row
from amdaie_flow.runtime.stored import Contents
from amdaie_passes.control.instructions import Instruction
from amdaie_passes.control.schedule import schedule
from amdaie_passes.control.verify.survey import Survey
from amdaie_passes.target import TileKind
from amdaie_passes.target.timing import timing_of


@dataclass(frozen=True)
class Traffic:
    """The instruction streams of a dispatch ask this of the shims."""

    ddr_bytes: int
    most_bds: int
    """No shim uses more than this."""


@dataclass(frozen=True)
class Entry:
    row: Row
    count: int
    """This many rows equal it, as those of repeated layers do."""
    dispatch: Dispatch
    design: int | None = None
    """This is its place in `Entries.designs`."""
    traffic: Traffic | None = None
    """This is None if it depends on run-time sizes or values."""
    place: Place | None = None


class Entries:
    def __init__(self, contents: Contents, rows: Sequence[Row], machine: str | None = None) -> None:
        self._timing = timing_of(contents.executable.target, machine)
        self.designs: list[Design] = []
        self._executable = contents.executable
        self._design_numbers: dict[tuple[int, tuple[tuple[Instruction, ...], ...]], int] = {}
        dispatches = {dispatch.name: dispatch for dispatch in contents.dispatches}
        counts = Counter(tuple(row.items()) for row in rows)
        self.all = [
            self._completed(Entry(row := dict(items), count, dispatches[row["name"]]))
            for items, count in counts.items()
        ]

    def _completed(self, entry: Entry) -> Entry:
        if entry.dispatch.kernel is None:
            return entry
        kernel = self._executable.kernel_named(entry.dispatch.kernel)
        traffic = self._traffic(kernel, entry.dispatch)
        place = self._place(kernel, entry.row, traffic)
        return replace(entry, design=self._design(kernel), traffic=traffic, place=place)

    def _design(self, kernel: Kernel) -> int:
        """Kernels mostly share their designs, which the page holds once each."""
        rewrites = kernel.program.fixed_instructions
        number = self._design_numbers.setdefault(
            (kernel.configuration, rewrites), len(self.designs)
        )
        if number == len(self.designs):
            configuration = self._executable.configuration_of(kernel)
            self.designs.append(design_of(self._executable.target, configuration, rewrites))
        return number

    def _traffic(self, kernel: Kernel, dispatch: Dispatch) -> Traffic | None:
        if dispatch.number_count or kernel.program.loaded_arguments:
            return None
        made = schedule(kernel.program, self._executable.target, dispatch.filled(())[1])
        state = Survey(self._executable.target)
        for submission in made.submissions:
            state.execute(submission)
        counts = [len(bds) for tile, bds in state.bds.items() if tile.kind is TileKind.SHIM]
        return Traffic(state.ddr_bytes, max(counts, default=0))

    def _place(self, kernel: Kernel, row: Row, traffic: Traffic | None) -> Place | None:
        macs, ddr_bytes = row["macs"], row["ddr_bytes"] or (traffic and traffic.ddr_bytes)
        if not (macs and ddr_bytes):
            return None
        macs = min(macs, row["executed_macs"] or macs)  # Attention skips tiles that are all masked.
        rate, derated = (row[key] and macs / row[key] for key in ("cycles", "derated_cycles"))
        return Place(self._roof(kernel), macs / ddr_bytes, rate, derated)

    def _roof(self, kernel: Kernel) -> Roof:
        target = self._executable.target
        cores = self._executable.configuration_of(kernel).cores
        is_block_float = any(".BFP" in core.ir for core in cores.values())
        multiplier = "bfp16" if is_block_float else kernel.program.arguments[0].element_type
        peak = len(cores) * target.mac_shapes[multiplier].macs_per_cycle
        bandwidth = self._timing.ddr_bytes_per_second / self._timing.clock_hz
        return Roof(peak, len(cores), multiplier, bandwidth)
