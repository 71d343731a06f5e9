"""Finds Peano: in a given directory, in PEANO_INSTALL_DIR, or as its wheel."""

import os
import sys
from pathlib import Path

from amdaie_flow.codegen.peano.toolchain import Peano
from amdaie_flow.codegen.peano.versions import ADVISED
from amdaie_passes.errors import Error

_VARIABLE = "PEANO_INSTALL_DIR"
_WHEEL_FOLDER = "llvm-aie"


def find_peano(directory: str | os.PathLike[str] | None = None) -> Peano | None:
    """Return None if it is not installed. A directory that the user named must hold it."""
    if directory is not None:
        return _named_by("--peano", Path(directory))
    if named := os.environ.get(_VARIABLE):
        return _named_by(_VARIABLE, Path(named))
    wheels = (Peano(Path(folder, _WHEEL_FOLDER).absolute()) for folder in sys.path if folder)
    return next((wheel for wheel in wheels if not wheel.missing_tools()), None)


def require_peano(directory: str | os.PathLike[str] | None = None) -> Peano:
    if peano := find_peano(directory):
        return peano
    raise Error(
        "the cores' programs need Peano, which was not found; install the llvm-aie wheel from "
        f"the releases of github.com/Xilinx/llvm-aie, such as {ADVISED}, "
        f"or set {_VARIABLE} to where it is"
    )


def _named_by(source: str, directory: Path) -> Peano:
    peano = Peano(directory.absolute())
    if missing := peano.missing_tools():
        raise Error(
            f"{source} names {directory}, which is not a Peano installation: "
            f"it has no bin/{missing[0]}"
        )
    return peano
