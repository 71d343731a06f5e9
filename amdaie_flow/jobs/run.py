"""The work of `amdaie-run`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from amdaie_flow.checking.comparison import Verdict
from amdaie_flow.checking.inputs import random_inputs
from amdaie_flow.destinations import check_distinct
from amdaie_flow.options import Options
from amdaie_flow.reporting.formats import check_report_path, write_report
from amdaie_flow.reporting.progress import progress
from amdaie_flow.reporting.summary import describe_run
from amdaie_flow.runtime import values
from amdaie_flow.runtime.program import Program, check_runnable, load, signature_of
from amdaie_flow.runtime.signature import Signature
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.checking.reference import Reference

_SOURCE_SUFFIXES = (".mlir", ".mlirbc", ".onnx", ".pt2")


@dataclass(frozen=True)
class RunJob:
    module: str
    options: Options
    function: str | None
    inputs: Sequence[str]
    outputs: Sequence[str]
    device: str
    seed: int
    hardware_floats: bool
    machine: str | None
    launch_each: bool
    report: Path | None
    trace: Path | None
    check: bool

    def run(self) -> None:
        if self.report is not None:
            check_report_path(self.report)
        check_distinct(
            self.options,
            reads=[self.module, *values.input_files(self.inputs)],
            writes=[self.report, self.trace, *values.output_files(self.outputs)],
        )
        if not self._is_source():
            self._run(self._load(), reference=None)
            return
        # Running a .vmfb does without xDSL and IREE's compiler.
        from amdaie_flow import compiler, models
        from amdaie_flow.checking.reference import Reference

        if self.check and self.module == "-":
            raise Error("--check reads the model twice, so it needs a file, not standard input")
        with models.opened(self.module, self.options) as (source, options):
            with progress(f"Compiling {self.module}"):
                program = compiler.build(source, options)
                reference = Reference(source, options) if self.check else None
            self._run(program, reference)

    def _run(self, program: Program, reference: Reference | None) -> None:
        check_runnable(program)
        signature = signature_of(program, self.function)
        values.check_outputs(self.outputs, signature)
        if reference is not None and not self.inputs:
            inputs = self._random_inputs(signature, reference)
        else:
            inputs = values.read_inputs(self.inputs, signature)

        with progress(f"Running @{signature.name}"):
            result = program.run(
                signature.name,
                inputs,
                device=self.device,
                seed=self.seed,
                hardware_floats=self.hardware_floats,
                trace=self.trace,
                machine=self.machine,
                launch_each=self.launch_each,
            )
        if self.report is not None:
            write_report(self.report, program, result.report)
        if self.outputs or not self.check:
            text = values.write_outputs(self.outputs, result.outputs, signature)
            print(f"EXEC @{signature.name}\n{text}", end="", flush=True)
        print(describe_run(result.report), file=sys.stderr)
        if reference is not None:
            with progress("Running the reference"):
                verdicts = reference.judge(signature.name, inputs, result.outputs)
            self._judge(signature.name, verdicts)

    def _is_source(self) -> bool:
        suffix = Path(self.module).suffix
        if suffix == ".vmfb":
            return False
        return self.options.target is not None or self.module == "-" or suffix in _SOURCE_SUFFIXES

    def _load(self) -> Program:
        if self.check:
            raise Error(f"{self.module}: --check compiles for the CPU too, so it needs the source")
        if replace(self.options, parameters=()) != Options():
            raise Error(f"{self.module} is already compiled, so flags like --target do not apply")
        return load(self.module, parameters=self.options.parameters)

    def _random_inputs(self, signature: Signature, reference: Reference) -> list[NDArray[Any]]:
        with progress("Choosing inputs"):
            inputs = random_inputs(signature, partial(reference.run, signature.name), self.seed)
        if inputs.negligible:
            places = ", ".join(map(str, inputs.negligible))
            print(
                f"warning: random values for argument(s) {places} hardly change the results, so "
                "this check says little about them; give --input",
                file=sys.stderr,
            )
        return inputs.arrays

    def _judge(self, function: str, verdicts: Sequence[Verdict]) -> None:
        for index, verdict in enumerate(verdicts):
            outcome = "matches the CPU" if verdict.matches else "MISMATCH"
            print(f"result[{index}]: {outcome}: {verdict.detail}", flush=True)
        if not all(verdict.matches for verdict in verdicts):
            raise Error(f"{self.module}: the results of @{function} differ from the CPU's")
