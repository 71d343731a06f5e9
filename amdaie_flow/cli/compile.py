"""The `amdaie-compile` command."""

from typing import Annotated

import typer

from amdaie_flow.cli import flags
from amdaie_flow.cli.entry import run_command
from amdaie_flow.options import RUNTIMES, Options


def _compile(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="What IREE takes, or the IR of a stage; '-' is standard input.",
        ),
    ],
    target: flags.Target = None,
    output: Annotated[
        str | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Where to write; '-' is standard output. [default: MODEL, ending in .vmfb]",
        ),
    ] = None,
    precision: flags.Precision = "exact",
    connections: flags.Connections = "auto",
    array: flags.Array = None,
    min_macs: flags.MinMacs = 0,
    parameters: flags.Parameters = None,
    peano: flags.Peano = None,
    iree_flags: flags.IreeFlags = None,
    runtime: Annotated[
        str,
        flags.choice(
            "--runtime",
            RUNTIMES,
            "What will run the module: amdaie-run, or IREE's own tools with the executable plugin.",
        ),
    ] = "amdaie",
    artifacts: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Write each dispatch's AIE IR, core IR, PDI and TXN."),
    ] = None,
    report: flags.Report = None,
    compile_to: Annotated[
        str | None,
        typer.Option(
            metavar="STAGE",
            help="Print the IR after dispatch, distribute, connect, allocate or aie, and stop.",
        ),
    ] = None,
    print_ir_after_all: Annotated[
        bool, typer.Option("--mlir-print-ir-after-all", help="Print the IR after each pass.")
    ] = False,
    timing: Annotated[
        bool, typer.Option("--mlir-timing", help="Print how long each pass took.")
    ] = False,
    _version: flags.Version = False,
) -> None:
    """Compile a model for an AMD Ryzen AI NPU, and print what went where."""
    options = Options(
        target=target,
        precision=precision,
        connections=connections,
        array=array,
        artifacts=artifacts,
        peano=peano,
        min_macs=min_macs,
        parameters=tuple(parameters or ()),
        iree_flags=tuple(iree_flags or ()),
        runtime=runtime,
    )
    from amdaie_flow.jobs.compile import CompileJob  # Imports IREE, which --help can do without.

    CompileJob(source, options, output, report, compile_to, print_ir_after_all, timing).run()


def main() -> None:
    run_command("amdaie-compile", _compile)


if __name__ == "__main__":
    main()
