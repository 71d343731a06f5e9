"""The driver: from the user's file to a program, or to the IR of a stage.

IREE works on the host module in another process while the passes work on the kernels in this one.
That overlap starts with the imports, which is why those of the passes come late.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from amdaie_flow.frontend import messages
from amdaie_flow.frontend.process import Worker, working_on
from amdaie_flow.frontend.source import Source, read_source
from amdaie_flow.options import Options
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from amdaie_flow.replanning import Overflow, Replanner
    from amdaie_flow.runtime.executable import Executable
    from amdaie_flow.runtime.program import Program
    from amdaie_passes.runner import AfterPass

_STAGE_IR = re.compile(rb'target\s*<\s*"amd-aie"|^[^/"\n]*"?\b(?:amd)?aie\.\w+"?\s*[({%]', re.M)
_MAY_NOT_LINK = "Peano may refuse this module, since by the compiler's own estimate"
ARGUMENTS_STAY = (
    "the model writes to an argument, but a run leaves its arguments as they were; "
    "return the new value to get it"
)


def build(
    path: str | Path | Source, options: Options, after_pass: AfterPass | None = None
) -> Program:
    source = read_source(path)
    attempt = _Attempt(options, after_pass, can_partition=not _is_stage_ir(source))
    while True:
        program = (_build_stage if _is_stage_ir(source) else _build_model)(source, attempt)
        if program is not None:
            return program


def build_to(
    path: str | Path | Source, stage: str, options: Options, after_pass: AfterPass | None = None
) -> str:
    """Return the IR after `stage`. Unless `build` plans again, it gives the same bytes."""
    from amdaie_flow.frontend.stage_text import read_stage, write_stage
    from amdaie_passes import pipeline

    stages = ["dispatch", *pipeline.STAGES]
    if stage not in stages:
        raise Error(f"the stage must be one of {', '.join(stages)}, not {stage!r}")
    source = read_source(path)
    if _is_stage_ir(source):
        module, host = read_stage(source, options)
        if stages.index(reached := pipeline.stage_of(module)) > stages.index(stage):
            raise Error(f"{source.name}: error: this IR is at stage {reached}, past {stage}")
    else:
        with _partitioned(messages.Partition(source, options, finish=False)) as (module, worker):
            host = worker.receive(messages.HostModule)
    if stage != "dispatch":
        pipeline.run(module, stage, after_pass)
    return write_stage(module, host)


def build_for_cpu(path: str | Path | Source, options: Options, *, widen: bool = False) -> Program:
    """Compile the model for the CPU alone, and if `widen` in f32, to compare results with."""
    source = read_source(path)
    if _is_stage_ir(source):
        raise Error(f"{source.name}: error: the IR of a stage has no CPU version to compare with")
    options = replace(options, artifacts=None, peano=None)
    request = messages.Partition(source, options, finish=True, use_npu=False, widen=widen)
    with _partitioned(request) as (module, worker):
        executable, _ = _executable(module, options, after_pass=None)
        return _program(source, worker.receive(messages.HostModule), module, executable, options)


def _is_stage_ir(source: Source) -> bool:
    return source.format == "text" and _STAGE_IR.search(source.outline) is not None


@contextmanager
def _partitioned(request: messages.Partition) -> Iterator[tuple[ModuleOp, Worker]]:
    """Yield the kernels, and the worker that is still busy with the host module."""
    source, options = request.source, request.options
    options.required_target()
    with working_on(request, source.name, is_heard=bool(options.iree_flags)) as worker:
        from amdaie_flow.frontend.stage_text import dispatch_stage

        kernels = worker.receive(messages.Kernels)
        if kernels.writes_arguments and request.use_npu:
            warnings.warn(f"{source.name}: warning: {ARGUMENTS_STAY}", stacklevel=1)
        yield dispatch_stage(source, kernels, options), worker


class _Attempt:
    """This runs the passes and Peano, and tightens the next plan if a core overflows."""

    def __init__(
        self, options: Options, after_pass: AfterPass | None, *, can_partition: bool
    ) -> None:
        self.options, self._after_pass, self._can_partition = options, after_pass, can_partition
        self._replanner: Replanner | None = None

    def run(self, module: ModuleOp) -> Executable | None:
        """Return None if the compile must start again, with the new `options`."""
        from amdaie_flow.replanning import Replanner

        replanner = self._replanner or Replanner(self.options, can_partition=self._can_partition)
        replanner.prepare(module)
        executable, overflows = _executable(module, self.options, self._after_pass)
        if replanner.tighten(overflows):
            self._replanner, self.options = replanner, replanner.options
            return None
        for overflow in overflows:
            if not overflow.is_estimate:
                raise overflow.error
            warnings.warn(f"warning: {_MAY_NOT_LINK} {overflow.error}", stacklevel=1)
        return executable


def _build_model(source: Source, attempt: _Attempt) -> Program | None:
    options = attempt.options
    request = messages.Partition(source, options, finish=not options.is_for_plugin)
    with _partitioned(request) as (module, worker):
        if (executable := attempt.run(module)) is None:
            return None
        return _program(source, worker.receive(messages.HostModule), module, executable, options)


def _build_stage(source: Source, attempt: _Attempt) -> Program | None:
    from amdaie_flow.frontend.stage_text import read_stage

    options = attempt.options
    module, host = read_stage(source, options)
    if (executable := attempt.run(module)) is None:
        return None
    if host is not None:
        _check_calls(source, host, executable)
    elif executable.kernels:
        host = _host_from(messages.Wrap.of(executable, options), source)
    else:
        raise Error(f"{source.name}: error: the design has no kernel or runtime sequence to run")
    return _program(source, host, module, executable, options)


def _host_from(request: messages.Wrap | messages.Finish, source: Source) -> messages.HostModule:
    with working_on(request, source.name) as worker:
        return worker.receive(messages.HostModule)


def _check_calls(source: Source, host: messages.HostModule, executable: Executable) -> None:
    """A stage's file may have been edited."""
    counts = {kernel.name: len(kernel.program.arguments) for kernel in executable.kernels}
    for row in host.dispatches:
        if row.kernel is not None and counts.get(row.kernel) != len(row.arguments):
            raise Error(
                f"{source.name}: error: the host module calls @{row.kernel} with "
                f"{len(row.arguments)} arguments, and the IR has no such kernel"
            )


def _executable(
    module: ModuleOp, options: Options, after_pass: AfterPass | None
) -> tuple[Executable, list[Overflow]]:
    """Without Peano, the code generator's estimates say what overflows."""
    from amdaie_flow import backend
    from amdaie_flow.codegen.peano import find_peano, require_peano
    from amdaie_flow.codegen.peano.limits import CoreOverflowError, check_sizes
    from amdaie_flow.replanning import Overflow
    from amdaie_passes import pipeline

    peano = find_peano() if options.peano is None else require_peano(options.peano)
    pipeline.run(module, after_pass=after_pass)
    executable = backend.build(module)
    target, configurations, overflows = executable.target, list(executable.configurations), []
    for number, each in enumerate(configurations):
        try:
            if peano is not None:
                configurations[number] = replace(each, elfs=peano.link(target, each.cores))
                continue
            for tile, core in each.cores.items():
                check_sizes(target, tile, core, core.code_bytes, core.needed_stack_bytes)
        except CoreOverflowError as error:
            names = [kernel.name for kernel in executable.kernels if kernel.configuration == number]
            overflows.append(Overflow(error, names, is_estimate=peano is None))
    return replace(executable, configurations=configurations), overflows


def _program(
    source: Source,
    host: messages.HostModule,
    module: ModuleOp,
    executable: Executable,
    options: Options,
) -> Program:
    from amdaie_flow.artifacts import write_artifacts
    from amdaie_flow.runtime import container, stored
    from amdaie_flow.runtime.program import Program

    contents = stored.Contents(executable, host.dispatches, host.signatures, options.runtime)
    payload = stored.encode(contents)
    if not host.is_finished:
        host = _host_from(messages.Finish(host, payload if options.is_for_plugin else None), source)
    program = Program(container.embed(host.content, payload))
    if options.artifacts is not None:
        write_artifacts(module, executable, Path(options.artifacts))
    return program
