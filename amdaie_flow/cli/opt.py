"""The `amdaie-opt` command."""

from typing import Annotated

import typer

from amdaie_flow import files
from amdaie_flow.cli.entry import run_command
from amdaie_flow.cli.flags import Version
from amdaie_passes.registry import PASSES


def _opt(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE | --PASS[=OPTIONS]",
            help="The input (standard input by default), and passes to run in this order.",
        ),
    ] = None,
    output: Annotated[
        str, typer.Option("-o", metavar="FILE", help="Where to write the result.")
    ] = "-",
    pass_pipeline: Annotated[
        str | None,
        typer.Option(help="As in 'builtin.module(cse, func.func(PASS{OPTION=VALUE}))'."),
    ] = None,
    split_input_file: Annotated[
        bool,
        typer.Option("--split-input-file", help="Take the parts between '// -----' one by one."),
    ] = False,
    verify_diagnostics: Annotated[
        bool,
        typer.Option(
            "--verify-diagnostics",
            help="Fail unless the diagnostics are those in the 'expected-error' comments.",
        ),
    ] = False,
    remarks: Annotated[
        bool, typer.Option("--remarks", help="Say why a pass left an op as it was.")
    ] = False,
    print_ir_after_all: Annotated[
        bool, typer.Option("--mlir-print-ir-after-all", help="Print the IR after each pass.")
    ] = False,
    timing: Annotated[
        bool, typer.Option("--mlir-timing", help="Print how long each pass took.")
    ] = False,
    print_generic: Annotated[
        bool, typer.Option("--mlir-print-op-generic", help="Write ops in the generic form.")
    ] = False,
    _version: Version = False,
) -> None:
    """Run passes on MLIR text."""
    from amdaie_passes.opt.job import Job  # Imports xDSL, which --help can do without.

    Job(
        arguments=arguments or [],
        output=output,
        pass_pipeline=pass_pipeline,
        split_input_file=split_input_file,
        verify_diagnostics=verify_diagnostics,
        remarks=remarks,
        print_ir_after_all=print_ir_after_all,
        timing=timing,
        print_generic=print_generic,
        write_file=files.write,
    ).run()


def main() -> None:
    passes = "\n".join(f"  --{name}\n      {entry.summary}" for name, entry in PASSES.items())
    run_command(
        "amdaie-opt",
        _opt,
        epilog=f"\b\nPasses:\n{passes}",  # A paragraph that starts with \b is not wrapped.
        context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]},
    )
