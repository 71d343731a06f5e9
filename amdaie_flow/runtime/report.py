"""The report: what ran where, and what it cost. docs/reference.md lists its keys."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from amdaie_flow.emulator.counters import Counters
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Executable
from amdaie_passes.target.timing import Timing, timing_of

Report = dict[str, Any]
Row = dict[str, Any]

_SUMMED_COUNTERS = ("executed_macs", "ddr_bytes", "instruction_bytes", "cycles", "derated_cycles")


def static_report(executable: Executable, dispatches: Sequence[Dispatch]) -> Report:
    """What is known before a run: a row for each dispatch in the module."""
    rows = [_row(executable, dispatch, dispatch.static_macs) for dispatch in dispatches]
    return _report(executable, rows, timing_of(executable.target))


class Recorder:
    """Gathers the report of one run."""

    def __init__(self, executable: Executable, device: str, machine: str | None) -> None:
        self._timing = timing_of(executable.target, machine)
        self._executable = executable
        self._device = device
        self._is_counted = device == "emulator"
        self._rows: list[Row] = []
        self._launches = 0

    def add(
        self,
        dispatch: Dispatch,
        macs: int,
        staged_bytes: int = 0,
        submissions: Sequence[Counters | None] = (),
    ) -> None:
        row = _row(self._executable, dispatch, macs) | {"staged_bytes": staged_bytes}
        if self._is_counted:
            counted = [counters for counters in submissions if counters is not None]
            row["cores"] = len({core for counters in counted for core in counters.cores})
            for key in _SUMMED_COUNTERS:
                row[key] = sum(int(getattr(counters, key)) for counters in counted)
        self._rows.append(row)
        self._launches += len(submissions)

    def report(self) -> Report:
        timing = self._timing
        report = _report(self._executable, self._rows, timing)
        report["device"] = self._device
        if self._is_counted:
            report["total_cycles"] = (
                sum(row["cycles"] for row in self._rows)
                + self._launches * timing.launch_cycles
                + report["configuration_changes"] * timing.configuration_change_cycles
            )
        return report


def _row(executable: Executable, dispatch: Dispatch, macs: int | None) -> Row:
    kernel = None if dispatch.kernel is None else executable.kernel_named(dispatch.kernel)
    return {
        "name": dispatch.name,
        "kind": dispatch.kind,
        "placement": dispatch.placement,
        "reason": dispatch.reason,
        "macs": macs,
        "connections": kernel and kernel.connections,
        "configuration": kernel and executable.configuration_of(kernel).hash,
        **dict.fromkeys(("staged_bytes", "cores", *_SUMMED_COUNTERS)),
    }


def _report(executable: Executable, rows: list[Row], timing: Timing) -> Report:
    # The first load is not counted: whether it happens depends on the run before.
    configurations = [row["configuration"] for row in rows if row["placement"] == "npu"]
    return {
        "target": executable.target.name,
        "device": None,
        "machine": timing.machine,
        "clock_hz": timing.clock_hz,
        "configuration_changes": sum(a != b for a, b in pairwise(configurations)),
        "total_cycles": None,
        "dispatches": rows,
    }
