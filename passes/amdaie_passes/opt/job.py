"""This is one run of `amdaie-opt`, from the file that it reads to the text that it writes."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import describe, remarks_to
from amdaie_passes.errors import Error
from amdaie_passes.opt.expectations import mismatches
from amdaie_passes.opt.pass_pipeline import parse_flag, parse_pipeline
from amdaie_passes.runner import PassLog, run_passes
from amdaie_passes.text import parse, to_text

_STANDARD_STREAM = "-"
_SEPARATOR = "// -----"


@dataclass(frozen=True)
class Job:
    arguments: Sequence[str]
    """These are the input file, and passes given as flags."""
    output: str
    pass_pipeline: str | None
    split_input_file: bool
    verify_diagnostics: bool
    remarks: bool
    print_ir_after_all: bool
    timing: bool
    print_generic: bool
    write_file: Callable[[str, bytes], None]

    def run(self) -> None:
        """Raises `Error` with every diagnostic, after the parts of a split input have all run."""
        log = PassLog(self.print_ir_after_all)
        passes = self._passes()
        text, filename = self._read()
        log.lap("Start-up")
        outputs: list[str] = []
        errors: list[str] = []
        for part in _split(text) if self.split_input_file else [text]:
            output, part_errors = self._run_part(part, filename, passes, log)
            outputs.append(output)
            errors += part_errors
        self._write(f"{_SEPARATOR}\n".join(outputs), failed=bool(errors))
        if self.timing:
            log.print_timing()
        if errors:
            raise Error("\n".join(errors))

    def _run_part(
        self, text: str, filename: str, passes: Sequence[ModulePass], log: PassLog
    ) -> tuple[str, list[str]]:
        notes: list[str] = []

        def note(op: Operation, message: str) -> None:
            notes.append(describe(op, "remark", message))

        try:
            module = parse(text, filename)
            log.lap("Parser")
            with remarks_to(note) if self.remarks else nullcontext(), warnings.catch_warnings():
                warnings.simplefilter("always", UserWarning)
                warnings.showwarning = lambda message, *_, **__: notes.append(str(message))
                run_passes(module, passes, log)
            output, errors = to_text(module, generic=self.print_generic), []
            log.lap("Output")
        except Error as error:
            output, errors = "", [str(error)]
        if self.verify_diagnostics:
            return output, mismatches(text, filename, notes + errors)
        for each in notes:
            print(each, file=sys.stderr)
        return output, errors

    def _passes(self) -> list[ModulePass]:
        passes = [each for flag in filter(_is_flag, self.arguments) for each in parse_flag(flag)]
        if self.pass_pipeline is None:
            return passes
        if passes:
            raise Error("give passes either as flags or in --pass-pipeline, not both")
        return parse_pipeline(self.pass_pipeline)

    def _read(self) -> tuple[str, str]:
        name, *others = [each for each in self.arguments if not _is_flag(each)] or [
            _STANDARD_STREAM
        ]
        if others:
            raise Error(f"there can be only one input, but '{others[0]}' follows '{name}'")
        try:
            if name == _STANDARD_STREAM:
                name = "<stdin>"
                return sys.stdin.buffer.read().decode(), name
            return Path(name).read_bytes().decode(), name
        except OSError as error:
            raise Error(f"cannot read {name}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise Error(f"{name} is not UTF-8 text") from None

    def _write(self, text: str, failed: bool) -> None:
        if self.output == _STANDARD_STREAM:
            sys.stdout.write(text)
        elif not failed:
            self.write_file(self.output, text.encode())


def _is_flag(argument: str) -> bool:
    return argument.startswith("-") and argument != _STANDARD_STREAM


def _split(text: str) -> Iterator[str]:
    """Blank lines stand for the parts before each, so that line numbers stay those of the file."""
    lines_before = 0
    for part in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t\r]*$", text):
        yield "\n" * lines_before + part
        lines_before += part.count("\n")
