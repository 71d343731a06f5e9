"""Splits a call's time into its parts, and says in words what holds it back."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from amdaie_flow.runtime.report import Report


class Times(NamedTuple):
    """These are seconds. The host's are measured, and the others are modelled and derated."""

    kernels: float
    launches: float
    changes: float
    host: float
    """This leaves out the set-up, which later calls do not repeat."""

    @staticmethod
    def of(report: Report) -> Times | None:
        """Only a run on the emulator tells the array's times."""
        if report["total_derated_cycles"] is None:
            return None
        overheads = report["launch_cycles"], report["configuration_cycles"]
        kernels = report["total_derated_cycles"] - sum(overheads)
        seconds = (cycles / report["clock_hz"] for cycles in (kernels, *overheads))
        return Times._make([*seconds, host_seconds(report)])

    @property
    def labelled(self) -> dict[str, float]:
        labels = "kernels", "launches", "configuration changes", "host"
        return dict(zip(labels, self, strict=True))


def host_seconds(report: Report) -> float:
    return float(report["host_seconds"] - report["setup_seconds"])


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def bottleneck(report: Report) -> str | None:
    """Gives a sentence if the CPU or the overhead takes longer than the kernels do."""
    if (times := Times.of(report)) is None:
        return None
    total, overhead = sum(times), times.launches + times.changes
    if times.host > times.kernels + overhead:
        on_cpu = sum(row["placement"] == "cpu" for row in report["dispatches"])
        work = f"{on_cpu} of the dispatches and " if on_cpu else ""
        return (
            f"The CPU dominates: it takes {times.host / total:.0%} of the call, for {work}"
            f"copying {report['host_copied_bytes']:,} bytes."
        )
    if overhead > times.kernels:
        share = f"{overhead / total:.0%} of the call"
        return f"Overhead dominates: launches and configuration changes take {share}."
    return None


def why_split(report: Report) -> str | None:
    """Gives a sentence if the call took more than one submission."""
    if not report["splits"]:
        return None
    first = {split["reason"]: split["dispatch"] for split in reversed(report["splits"])}
    reasons = [
        f"{count} more from {first[reason]} on, because {reason}"
        for reason, count in Counter(split["reason"] for split in report["splits"]).most_common()
    ]
    return f"The call took {report['submissions']} submissions: {'; '.join(reasons)}."
