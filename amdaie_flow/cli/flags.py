"""The flags that more than one command takes."""

from pathlib import Path
from typing import Annotated

import typer

import amdaie_flow
from amdaie_flow.options import CONNECTIONS, PRECISIONS
from amdaie_passes.target import TARGETS


def choice(name: str, choices: tuple[str, ...], help: str) -> typer.models.OptionInfo:
    """The library checks the value, so that the command and the API refuse it alike."""
    option: typer.models.OptionInfo = typer.Option(
        name,
        metavar="|".join(choices),
        help=help,
        autocompletion=lambda incomplete: [each for each in choices if each.startswith(incomplete)],
    )
    return option


def _print_version(context: typer.Context, asked: bool) -> None:
    if asked:
        typer.echo(f"{context.info_name} {amdaie_flow.__version__}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option(
        "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
    ),
]
Target = Annotated[
    str | None,
    choice(
        "--target",
        tuple(target.name for target in TARGETS),
        "The NPU to compile for: npu1 is Phoenix and Hawk Point, npu2 is Strix and Krackan.",
    ),
]
Precision = Annotated[
    str,
    choice(
        "--precision",
        PRECISIONS,
        "'fast' may round f32 and f16 operands to bf16 and, on npu2, multiply in bfp16.",
    ),
]
Connections = Annotated[
    str, choice("--connections", CONNECTIONS, "How a third operand reaches the cores.")
]
Array = Annotated[
    str | None, typer.Option("--array", metavar="ROWSxCOLS", help="Use only this many cores.")
]
MinMacs = Annotated[
    int,
    typer.Option(
        "--min-macs", metavar="N", help="Keep matmuls of fewer multiply-accumulates on the CPU."
    ),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--parameters", metavar="[SCOPE=]FILE", help="A weight archive, such as .irpa."),
]
Peano = Annotated[
    str | None,
    typer.Option("--peano", metavar="DIR", help="Where Peano, the cores' compiler, is installed."),
]
IreeFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--iree-flag",
        metavar="FLAG",
        help="Pass a flag to iree-compile, as in --iree-flag=--iree-opt-level=O2.",
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(
        "--report", metavar="FILE.json|FILE.html", help="Write what went where, and its cost."
    ),
]
