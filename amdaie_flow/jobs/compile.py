"""The work of `amdaie-compile`.

The passes and the runtime are imported late, while IREE is already at work in its own process.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from amdaie_flow import compiler, files, models
from amdaie_flow.destinations import check_distinct
from amdaie_flow.options import Options
from amdaie_flow.reporting.formats import check_report_path, write_report
from amdaie_flow.reporting.progress import progress
from amdaie_flow.reporting.summary import print_placement
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.runtime.program import Program
    from amdaie_passes.runner import PassLog

_STANDARD_STREAM = "-"


@dataclass(frozen=True)
class CompileJob:
    source: str
    options: Options
    output: str | None
    report: Path | None
    stage: str | None
    print_ir_after_all: bool
    timing: bool

    def run(self) -> None:
        output = self._default_output() if self.output is None else self.output
        self._check_destinations(output)
        log = self._pass_log()
        with models.opened(self.source, self.options) as (source, options):
            if self.stage is None:
                with progress(f"Compiling {self.source}", quiet=self.print_ir_after_all):
                    program = compiler.build(source, options, log)
                self._write_module(output, program)
            else:
                with progress(f"Compiling to {self.stage}", quiet=self.print_ir_after_all):
                    text = compiler.build_to(source, self.stage, options, log)
                _write(output, text.encode())
        if log is not None and self.timing:
            log.lap("After the last pass")
            log.print_timing()

    def _pass_log(self) -> PassLog | None:
        if not (self.print_ir_after_all or self.timing):
            return None
        from amdaie_passes.runner import PassLog

        return PassLog(self.print_ir_after_all)

    def _write_module(self, output: str, program: Program) -> None:
        from amdaie_flow.runtime.program import vmfb_of

        if self.report is not None:
            write_report(self.report, program, program.report)
        if output == _STANDARD_STREAM:
            _write(output, vmfb_of(program))
        else:
            program.save(output)
        print_placement(program.report, Console(stderr=output == _STANDARD_STREAM))

    def _default_output(self) -> str:
        if self.stage is not None:
            return _STANDARD_STREAM
        if self.source != _STANDARD_STREAM:
            return str(Path(self.source).parent / f"{Path(self.source).stem}.vmfb")
        if sys.stdout.isatty():
            raise Error("a module is not text; name a file for it with -o")
        return _STANDARD_STREAM

    def _check_destinations(self, output: str) -> None:
        for flag, path in (("--report", self.report), ("--artifacts", self.options.artifacts)):
            if path is not None and self.stage is not None:
                raise Error(f"{flag} needs a finished module, so it cannot go with --compile-to")
        if self.report is not None:
            check_report_path(self.report)
        # A missing source is the better message, and the compiler gives it.
        if output != _STANDARD_STREAM and (self.output or Path(self.source).is_file()):
            files.check_writable(output)
        file = None if output == _STANDARD_STREAM else output
        check_distinct(self.options, reads=[self.source], writes=[file, self.report])


def _write(output: str, content: bytes) -> None:
    if output == _STANDARD_STREAM:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        files.write(output, content)
