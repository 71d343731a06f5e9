"""The `amdaie-run` command."""

from pathlib import Path
from typing import Annotated

import typer

from amdaie_flow.cli import flags
from amdaie_flow.cli.entry import run_command
from amdaie_flow.options import DEVICES, Options


def _run(
    module: Annotated[
        str, typer.Argument(metavar="MODULE", help="A .vmfb, or a model to compile for --target.")
    ],
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="VALUE",
            help="The next argument: @a.npy, 2x2xf32=1,2,3,4, 128x256xbf16=1 or 2x2xi8=@a.bin.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "--output",
            metavar="PLACE",
            help="Where the next result goes: @y.npy, +y.npy to append, or - to print.",
        ),
    ] = None,
    function: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What to call. [default: the only function, or main]"),
    ] = None,
    device: Annotated[
        str,
        flags.choice("--device", DEVICES, "'auto' takes the NPU where there is one."),
    ] = "auto",
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Compare with the CPU, on random inputs unless some are given."
        ),
    ] = False,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Of --check's inputs; other than 0, it perturbs the emulator's schedule.",
        ),
    ] = 0,
    hardware_floats: Annotated[
        bool,
        typer.Option(
            "--hardware-floats", help="Emulate the cores' own rounding of float products. Slow."
        ),
    ] = False,
    machine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The measured machine whose times the emulator models: npu1-1ghz or npu1-1.8ghz.",
        ),
    ] = None,
    launch_each: Annotated[
        bool,
        typer.Option(
            "--launch-each",
            help="Launch each dispatch alone, with a context for each configuration. Slow.",
        ),
    ] = False,
    report: flags.Report = None,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE.json", help="Write the emulator's timeline, for Perfetto."),
    ] = None,
    parameters: flags.Parameters = None,
    target: flags.Target = None,
    precision: flags.Precision = "exact",
    connections: flags.Connections = "auto",
    array: flags.Array = None,
    min_macs: flags.MinMacs = 0,
    peano: flags.Peano = None,
    iree_flags: flags.IreeFlags = None,
    _version: flags.Version = False,
) -> None:
    """Run a module on the NPU or its emulator."""
    options = Options(
        target=target,
        precision=precision,
        connections=connections,
        array=array,
        peano=peano,
        min_macs=min_macs,
        parameters=tuple(parameters or ()),
        iree_flags=tuple(iree_flags or ()),
    )
    from amdaie_flow.jobs.run import RunJob  # Imports IREE, which --help can do without.

    RunJob(
        module=module,
        options=options,
        function=function,
        inputs=inputs or (),
        outputs=outputs or (),
        device=device,
        seed=seed,
        hardware_floats=hardware_floats,
        machine=machine,
        launch_each=launch_each,
        report=report,
        trace=trace,
        check=check,
    ).run()


def main() -> None:
    run_command("amdaie-run", _run)
