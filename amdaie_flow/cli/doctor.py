"""The `amdaie-doctor` command."""

from pathlib import Path
from typing import Annotated

import typer

from amdaie_flow.cli import flags
from amdaie_flow.cli.entry import run_command


def _doctor(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE.zip", help="What to attach to a bug report."),
    ] = Path("amdaie-doctor.zip"),
    _version: flags.Version = False,
) -> None:
    """Check that this machine is ready, and that its NPU does what the emulator does."""
    from amdaie_flow.jobs.doctor import examine  # It imports IREE, which --help can do without.

    if not examine(output):
        raise typer.Exit(1)


def main() -> None:
    run_command("amdaie-doctor", _doctor)
