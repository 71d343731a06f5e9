"""The report says what ran where, and what it cost. docs/reference.md lists its keys."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from time import perf_counter
from typing import Any

from amdaie_flow.counters import Counters
from amdaie_flow.runtime.device import Outcome
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Executable
from amdaie_passes.target import Tile
from amdaie_passes.target.timing import Timing, timing_of

Report = dict[str, Any]
Row = dict[str, Any]

_SUMMED_COUNTERS = ("executed_macs", "ddr_bytes", "instruction_bytes", "cycles", "derated_cycles")
_KEYS_OF_A_RUN = (
    "total_cycles",
    "total_derated_cycles",
    "launch_cycles",
    "configuration_cycles",
    "submissions",
    "splits",
    "host_copied_bytes",
    "host_seconds",
    "setup_seconds",
)
_LOADS_A_PDI = "the firmware has to load another configuration"


def static_row(executable: Executable, dispatch: Dispatch) -> Row:
    kernel = None if dispatch.kernel is None else executable.kernel_named(dispatch.kernel)
    return {
        "name": dispatch.name,
        "kind": dispatch.kind,
        "placement": dispatch.placement,
        "reason": dispatch.reason,
        "macs": dispatch.static_macs,
        "connections": kernel and kernel.connections,
        "apart": kernel and kernel.apart,
        "configuration": kernel and executable.configuration_of(kernel).hash,
        **dict.fromkeys(("staged_bytes", "cores", *_SUMMED_COUNTERS)),
    }


def static_report(executable: Executable, dispatches: Sequence[Dispatch]) -> Report:
    """Gives what is known before a run, with a row for each dispatch in the module."""
    rows = [static_row(executable, dispatch) for dispatch in dispatches]
    return _report(executable, rows, timing_of(executable.target))


class Recorder:
    """It gathers the report of one call, and times the call from its own creation."""

    def __init__(self, executable: Executable, device: str, machine: str | None = None) -> None:
        self.rows: list[Row] = []
        self.copied_bytes = 0
        self._executable, self._device = executable, device
        self._timing = timing_of(executable.target, machine)
        self._outcomes: list[tuple[Outcome, Sequence[int]]] = []
        self._splits: list[dict[str, str]] = []
        self._setup_seconds = 0.0
        self._start = perf_counter()

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Times work that a later call with the same shapes does not repeat."""
        start = perf_counter()
        yield
        self._setup_seconds += perf_counter() - start

    def add(
        self, outcome: Outcome, rows: Sequence[int], shares: Iterable[int], reason: str
    ) -> None:
        """Adds a submission, which is apart from the one before for the `reason`.

        Each of its parts counts for one of `rows`, and moves one of the `shares` of DDR's bytes.
        """
        reasons = [reason] * bool(self._outcomes) + [_LOADS_A_PDI] * (outcome.submissions - 1)
        self._splits += ({"dispatch": self.rows[rows[0]]["name"], "reason": r} for r in reasons)
        counters = outcome.counters and _apportioned(outcome.counters, list(shares))
        self._outcomes.append((replace(outcome, counters=counters), rows))

    def report(self) -> Report:
        outcomes = [outcome for outcome, _ in self._outcomes]
        report = _report(self._executable, self.rows, self._timing) | {
            "device": self._device,
            "submissions": sum(each.submissions for each in outcomes),
            "splits": self._splits,
            "host_copied_bytes": self.copied_bytes + sum(each.copied_bytes for each in outcomes),
            "host_seconds": perf_counter() - self._start - sum(each.seconds for each in outcomes),
            "setup_seconds": self._setup_seconds,
        }
        if self._device != "emulator":
            return report
        self._add_counters()
        launching = sum(each.launch_cycles for each in outcomes)
        changing = sum(each.configuration_cycles for each in outcomes)
        ideal, derated = (sum(row[k] for row in self.rows) for k in ("cycles", "derated_cycles"))
        return report | {
            "launch_cycles": launching,
            "configuration_cycles": changing,
            "total_cycles": ideal + launching + changing,
            "total_derated_cycles": derated + launching + changing,
        }

    def _add_counters(self) -> None:
        cores: list[set[Tile]] = [set() for _ in self.rows]
        for row in self.rows:
            row |= dict.fromkeys(_SUMMED_COUNTERS, 0)
        for outcome, places in self._outcomes:
            for place, counters in zip(places, outcome.counters or (), strict=True):
                cores[place] |= counters.cores
                for key in _SUMMED_COUNTERS:
                    self.rows[place][key] += int(getattr(counters, key))
        for row, own in zip(self.rows, cores, strict=True):
            row["cores"] = len(own)


def _apportioned(counters: Sequence[Counters], shares: Sequence[int]) -> Sequence[Counters]:
    """A kernel's first weights flow while the one before it runs, but they count as its own."""
    if sum(shares) != sum(each.ddr_bytes for each in counters):
        return counters  # Instructions that were written by hand do not tell their shares.
    return [replace(each, ddr_bytes=share) for each, share in zip(counters, shares, strict=True)]


def _report(executable: Executable, rows: list[Row], timing: Timing) -> Report:
    # The first load is not counted: whether it happens depends on the run before.
    configurations = [row["configuration"] for row in rows if row["placement"] == "npu"]
    return {
        "target": executable.target.name,
        "device": None,
        "machine": timing.machine,
        "clock_hz": timing.clock_hz,
        "configuration_changes": sum(a != b for a, b in pairwise(configurations)),
        **dict.fromkeys(_KEYS_OF_A_RUN),
        "dispatches": rows,
    }
