"""Tells which Peano an installation is, and refuses the builds that are known to fail."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

from amdaie_passes.errors import Error

ADVISED = "22.0.0.2026092101"
"""mlir-aie's hardware CI uses this build."""

_LEAST_MAJOR = 21
"""The op table was read from the source of 2025 and 2026."""


class _BadBuild(NamedTuple):
    date: str
    commit: str | None
    fault: str
    isas: tuple[str, ...] = ("aie2", "aie2p")
    is_certain: bool = True


_BAD_BUILDS = (
    _BadBuild("20260516", "55604435", "crashes on loops of one block (Xilinx/llvm-aie#1005)"),
    _BadBuild("20260624", "fdf257de", "reads registers too early (Xilinx/llvm-aie#1053)"),
    _BadBuild("20260821", None, "miscompiles (Xilinx/llvm-aie#1262)"),
    _BadBuild(
        "20260907",
        None,
        "is reported to give wrong i8 matmuls with a transposed B (Xilinx/mlir-aie#3778)",
        ("aie2",),
        is_certain=False,
    ),
)


def check_version(directory: Path, banner: str, isa: str) -> None:
    """`banner` is what `clang --version` prints. Only a wheel tells the date of its build."""
    advice = f"use a build that has run on hardware, such as {ADVISED}"
    wheels = directory.parent.glob("llvm_aie-*.dist-info") if directory.name == "llvm-aie" else ()
    dates = re.findall(r"\.(\d{8})\d\d\b", " ".join(wheel.name for wheel in wheels))
    for bad in _BAD_BUILDS:
        if isa in bad.isas and (bad.date in dates or (bad.commit and f" {bad.commit}" in banner)):
            message = f"the Peano in {directory}, built on {bad.date}, {bad.fault}; {advice}"
            if bad.is_certain:
                raise Error(message)
            warnings.warn(f"warning: {message}", stacklevel=1)
    major = re.search(r"clang version (\d+)\.", banner)
    if major is None or int(major[1]) < _LEAST_MAJOR:
        found = f"has version {major[1]}" if major else "does not say its version"
        warnings.warn(
            f"warning: the Peano in {directory} {found}, and those before {_LEAST_MAJOR} may not "
            f"select every op of the cores' programs; {advice}",
            stacklevel=1,
        )
