"""`amdaie_flow.compile`, which takes a model in any of its forms to the compiler."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amdaie_flow import compiler, extras
from amdaie_flow.destinations import check_distinct
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.nn import Module

    from amdaie_flow.runtime.program import Program


def compile(
    path: "str | Path | Module | ExportedProgram",
    *,
    example_inputs: Sequence[Any] | Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    target: str | None = None,
    precision: str = "exact",
    connections: str = "auto",
    array: str | None = None,
    artifacts: str | Path | None = None,
    peano: str | Path | None = None,
    min_macs: int = 0,
    parameters: Sequence[str | Path] = (),
    iree_flags: Sequence[str] = (),
    runtime: str = "amdaie",
) -> "Program":
    """Compile a model, as `amdaie-compile` does; its help describes each option.

    `path` names MLIR text or bytecode, an ONNX model, a `.pt2` or the IR of a stage. It may also be
    an `ExportedProgram`, or an `nn.Module` with `example_inputs` and, as `torch.export` takes them,
    `dynamic_shapes`. `target` defaults to the NPU that is present. A fault raises `Error`.
    """
    options = Options(
        target=target,
        precision=precision,
        connections=connections,
        array=array,
        artifacts=artifacts,
        peano=peano,
        min_macs=min_macs,
        parameters=(parameters,) if isinstance(parameters, str | Path) else tuple(parameters),
        iree_flags=(iree_flags,) if isinstance(iree_flags, str) else tuple(iree_flags),
        runtime=runtime,
    )
    if isinstance(path, str | Path):
        if example_inputs is not None or dynamic_shapes is not None:
            raise Error(f"{path} has its inputs' types already, so it takes no example inputs")
        check_distinct(options, reads=[path])
        if not _is_pt2(path):
            return compiler.build(path, options)
    extras.require("torch", "a PyTorch model")
    from amdaie_flow.pytorch import exported

    return exported.build(exported.program_of(path, example_inputs, dynamic_shapes), options)


@contextmanager
def opened(path: str, options: Options) -> Iterator[tuple[str | Source, Options]]:
    """Opens a command's file for the compiler. A `.pt2` becomes MLIR and an archive."""
    if not _is_pt2(path):
        yield path, options
        return
    extras.require("torch", f"{path}, as a PyTorch export,")
    from amdaie_flow.pytorch import exported, importing

    with tempfile.TemporaryDirectory() as folder:
        module = exported.imported({"main": exported.program_of(path)}, path)
        archive = importing.write_archive(module.weights, Path(folder))
        yield module.source, replace(options, parameters=(*options.parameters, *archive))


def _is_pt2(path: str | Path) -> bool:
    # Reading a pipe here would use it up.
    if not (Path(path).is_file() and zipfile.is_zipfile(path)):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("archive_format") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False
