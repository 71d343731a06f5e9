"""The work of `amdaie-run`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from amdaie_flow import files
from amdaie_flow.options import Options
from amdaie_flow.reporting.formats import check_report_path, write_report
from amdaie_flow.reporting.progress import progress
from amdaie_flow.reporting.summary import describe_run
from amdaie_flow.runtime import comparison, values
from amdaie_flow.runtime.program import Program, Result, check_runnable, load, signature_of
from amdaie_passes.errors import Error

_SOURCE_SUFFIXES = (".mlir", ".mlirbc", ".onnx")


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
    report: Path | None
    trace: Path | None
    check: bool

    def run(self) -> None:
        if self.report is not None:
            check_report_path(self.report)
        program = self._compile() if self._is_source() else self._load()
        check_runnable(program)
        signature = signature_of(program, self.function)
        values.check_outputs(self.outputs, signature)
        for path in filter(None, (self.report, self.trace, *(each[1:] for each in self.outputs))):
            files.check_distinct([self.module, path])
        if self.check and not self.inputs:
            inputs = comparison.random_inputs(signature, self.seed)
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
            )
        if self.report is not None:
            write_report(self.report, program, result.report)
        if self.outputs or not self.check:
            text = values.write_outputs(self.outputs, result.outputs, signature)
            print(f"EXEC @{signature.name}\n{text}", end="", flush=True)
        print(describe_run(result.report), file=sys.stderr)
        if self.check:
            self._compare_with_cpu(signature.name, inputs, result)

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

    def _compile(self) -> Program:
        from amdaie_flow import compiler  # Running a .vmfb does without xDSL and IREE's compiler.

        if self.check and self.module == "-":
            raise Error("--check reads the model twice, so it needs a file, not standard input")
        with progress(f"Compiling {self.module}"):
            return compiler.build(self.module, self.options)

    def _compare_with_cpu(
        self, function: str, inputs: Sequence[NDArray[Any]], result: Result
    ) -> None:
        from amdaie_flow import compiler

        with progress("Compiling and running for the CPU"):
            reference = compiler.build_for_cpu(self.module, self.options)
            expected = reference.run(function, inputs, device="emulator").outputs
        verdicts = [
            comparison.compare(*pair) for pair in zip(result.outputs, expected, strict=True)
        ]
        for index, verdict in enumerate(verdicts):
            outcome = "matches the CPU" if verdict.matches else "MISMATCH"
            print(f"result[{index}]: {outcome}: {verdict.detail}", flush=True)
        if not all(verdict.matches for verdict in verdicts):
            raise Error(f"{self.module}: the results of @{function} differ from the CPU's")
