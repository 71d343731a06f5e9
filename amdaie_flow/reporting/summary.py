"""The commands print this about a module and about a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from amdaie_flow.reporting.times import Times, bottleneck, host_seconds, milliseconds, why_split

if TYPE_CHECKING:
    from amdaie_flow.runtime.report import Report, Row

_UNWRAPPED = 10_000
"""A width for files and pipes, where a wrapped line could not be searched."""


def print_placement(report: Report, console: Console) -> None:
    """Prints what went where, and why."""
    rows = report["dispatches"]
    if not console.is_terminal:
        console.width = _UNWRAPPED
    if rows:
        with console.capture() as table:
            console.print(_table(_folded(rows)))
        for line in table.get().splitlines():
            print(line.rstrip(), file=console.file)
    changes = _count(report["configuration_changes"], "change", "changes")
    share = npu_share(rows)
    console.print(Text(f"{report['target']}: {share}; {changes} of configuration."))


def _folded(rows: Sequence[Row]) -> list[Row]:
    """Layers repeat their dispatches, and many CPU dispatches have no matmul and one reason."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        is_minor = row["placement"] == "cpu" and row["macs"] == 0
        key = row["reason"] if is_minor else (row["name"], row["macs"], _notes(row))
        groups.setdefault(key, []).append(row)
    return [group[0] | {"name": _name_of(group)} for group in groups.values()]


def _name_of(group: Sequence[Row]) -> str:
    name: str = group[0]["name"]
    if any(row["name"] != name for row in group):
        return f"{name} and {len(group) - 1} more"
    return name if len(group) == 1 else f"{name}, {len(group)} times"


def _table(rows: Sequence[Row]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Dispatch", overflow="fold")
    table.add_column("Kind", no_wrap=True)
    table.add_column("MACs", justify="right", no_wrap=True)
    table.add_column("On", no_wrap=True)
    table.add_column("Notes", overflow="fold")
    for row in rows:
        macs = "dynamic" if row["macs"] is None else f"{row['macs']:,}"
        on = Text(row["placement"].upper(), "green" if row["placement"] == "npu" else "yellow")
        table.add_row(_plain(row["name"]), row["kind"], macs, on, _plain(_notes(row)))
    return table


def _plain(words: str) -> Text:
    """Names from the user's program may hold markup."""
    return Text(printable(words))


def printable(words: str) -> str:
    """Spells out terminal escapes and the like."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)


def _notes(row: Row) -> str:
    if row["placement"] == "cpu":
        return row["reason"] or ""
    cost = f"; {row['reason']}" if row["reason"] else ""
    third_operand = f", third operand by {row['connections']}" if row["connections"] else ""
    apart = f", apart from the rest of decode: {row['apart']}" if row.get("apart") else ""
    return f"configuration {row['configuration'][:8]}{third_operand}{apart}{cost}"


def npu_share(rows: Sequence[Row]) -> str:
    matmuls = [row for row in rows if row["macs"] != 0]
    on_npu = [row for row in matmuls if row["placement"] == "npu"]
    if not matmuls and any(row["placement"] == "npu" for row in rows):
        return "the kernels are on the NPU, with no count of multiply-accumulates"
    if not matmuls:
        return "0% of the work is on the NPU, as there are no matmuls"
    if len(on_npu) in (0, len(matmuls)):
        return f"{len(on_npu) / len(matmuls):.0%} of the multiply-accumulates are on the NPU"
    if any(row["macs"] is None for row in matmuls):
        return f"{len(on_npu)} of {len(matmuls)} matmuls are on the NPU, some of run-time size"
    share = sum(row["macs"] for row in on_npu) / sum(row["macs"] for row in matmuls)
    # Rounding must not claim all or none.
    return f"{min(max(share, 0.001), 0.999):.1%} of the multiply-accumulates are on the NPU"


def describe_run(report: Report) -> str:
    """The first line names the device, and the others say where the time went."""
    placements = [row["placement"] for row in report["dispatches"]]
    on_npu = _count(placements.count("npu"), "dispatch", "dispatches")
    submissions = _count(report["submissions"], "submission", "submissions")
    dispatches = f"{on_npu} on the array in {submissions}, {placements.count('cpu')} on the CPU"
    host = (
        f"the host took {milliseconds(host_seconds(report))}, measured, "
        f"after {milliseconds(report['setup_seconds'])} of set-up that later calls do not repeat."
    )
    if (times := Times.of(report)) is None:
        lines = [f"Ran on the NPU ({report['target']}): {dispatches}.", f"Outside the NPU, {host}"]
    else:
        cycles = report["total_derated_cycles"]
        lines = [
            f"Ran on the emulator ({report['target']}): {dispatches}, {cycles:,} modelled cycles "
            f"({milliseconds(cycles / report['clock_hz'])}, derated) on {report['machine']}.",
            f"Kernels take {milliseconds(times.kernels)}, launches {milliseconds(times.launches)} "
            f"and configuration changes {milliseconds(times.changes)}; {host}",
        ]
    return "\n".join(map(printable, filter(None, [*lines, bottleneck(report), why_split(report)])))


def _count(number: int, singular: str, plural: str) -> str:
    return f"{number} {singular if number == 1 else plural}"
