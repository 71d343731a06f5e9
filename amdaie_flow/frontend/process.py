"""Starts a worker and hears its answers, so that a crash inside IREE is a message and no more."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, TypeVar

from amdaie_flow.frontend.messages import Request
from amdaie_passes.errors import Error

_Answer = TypeVar("_Answer")
_MAX_CAUSE_LENGTH = 300


@dataclass(frozen=True)
class Worker:
    name: str
    """This names the user's file."""
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def receive(self, kind: type[_Answer]) -> _Answer:
        assert self.process.stdout is not None
        try:
            answer = pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise self._death() from None
        if isinstance(answer, Exception):
            raise answer
        assert isinstance(answer, kind)
        return answer

    def output(self) -> str:
        """Gives what IREE has printed."""
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def _death(self) -> Error:
        status = self.process.wait()
        lines = [line.strip() for line in self.output().strip().splitlines()]
        if diagnostics := [line for line in lines if line.startswith(f"{self.name}:")]:
            return Error(diagnostics[0])
        return Error(f"{self.name}: error: {self._cause(status, lines)[:_MAX_CAUSE_LENGTH]}")

    @staticmethod
    def _cause(status: int, lines: list[str]) -> str:
        if status >= 0 and lines:
            return lines[-1 if lines[0].startswith("Traceback") else 0]
        if status == -signal.SIGKILL:
            return "IREE was killed; it may have run out of memory"
        causes = [line for line in lines if "LLVM ERROR" in line or "Assertion" in line]
        causes.append(signal.strsignal(-status) or "" if status < 0 else f"exit status {status}")
        return f"IREE crashed on this program ({causes[0]})"


@contextmanager
def working_on(request: Request, name: str, *, is_heard: bool = False) -> Iterator[Worker]:
    """It works while the caller does. If it `is_heard`, what it printed is passed on."""
    command = [sys.executable, "-P", "-m", "amdaie_flow.frontend.worker", name]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LLVM_DISABLE_SYMBOLIZATION": "1",
    }
    with tempfile.TemporaryFile() as question, tempfile.TemporaryFile("a+b") as log:
        pickle.dump(request, question, pickle.HIGHEST_PROTOCOL)
        question.seek(0)
        with subprocess.Popen(
            command, stdin=question, stdout=subprocess.PIPE, stderr=log, env=environment
        ) as process:
            worker = Worker(name, process, log)
            try:
                yield worker
            finally:
                process.kill()
            if is_heard:
                sys.stderr.write(worker.output())
