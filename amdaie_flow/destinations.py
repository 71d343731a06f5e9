"""Keeps what a command writes from overwriting what it reads, or what else it writes."""

import os
from collections.abc import Sequence
from pathlib import Path

from amdaie_flow import files
from amdaie_flow.frontend.onnx_data import external_files
from amdaie_flow.options import Options
from amdaie_flow.runtime.parameters import scoped_archives
from amdaie_passes.errors import Error

_ARTIFACTS = ("aie.mlir", "design.pdi", "design.xclbin", "insts.bin", "symbols.json", "core_*.ll")
"""These are the files of each kernel's folder under `--artifacts`."""


def check_distinct(
    options: Options, *, reads: Sequence[str | Path], writes: Sequence[str | Path | None] = ()
) -> None:
    """The archives and artifacts that `options` name count too, as do an ONNX model's weights."""
    used = [*reads, *(path for _, path in scoped_archives(options.parameters))]
    if any(os.path.lexists(path) for path in filter(None, (*writes, options.artifacts))):
        used += (weights for path in reads for weights in external_files(path))
    for path in filter(None, writes):
        if any(files.is_same(path, each) for each in used):
            raise Error(f"cannot write {path}: the command also uses it for something else")
        used.append(path)
    if options.artifacts is not None:
        for path in used:
            real = Path(os.path.realpath(path))
            is_among = files.is_same(real.parent.parent, options.artifacts)
            if files.is_same(real, options.artifacts) or (
                is_among and any(map(real.match, _ARTIFACTS))
            ):
                raise Error(f"--artifacts {options.artifacts} would overwrite {path}")
