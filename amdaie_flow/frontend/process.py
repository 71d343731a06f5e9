"""Starts a worker and talks to it, so that a crash inside IREE is a message and no more."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

from amdaie_flow.frontend.messages import Request
from amdaie_passes.errors import Error

_Answer = TypeVar("_Answer")


class Worker:
    def __init__(self, name: str, requests: IO[bytes], process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._name = name
        self._requests = requests
        self._process = process
        self._log = log

    def send(self, request: Request) -> None:
        with suppress(BrokenPipeError):  # `receive` tells why.
            pickle.dump(request, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()

    def receive(self, kind: type[_Answer]) -> _Answer:
        assert self._process.stdout is not None
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise self._death() from None
        if isinstance(answer, Exception):
            raise answer
        assert isinstance(answer, kind)
        return answer

    def output(self) -> str:
        """What IREE has printed."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _death(self) -> Error:
        status = self._process.wait()
        lines = [line.strip() for line in self.output().splitlines() if line.strip()]
        if status >= 0:
            return Error(f"{self._name}: error: {lines[0][:300] if lines else 'IREE stopped'}")
        if status == -signal.SIGKILL:
            return Error(f"{self._name}: error: IREE was killed; it may have run out of memory")
        causes = [line[:300] for line in lines if "LLVM ERROR" in line or "Assertion" in line]
        cause = causes[0] if causes else signal.strsignal(-status)
        return Error(f"{self._name}: error: IREE crashed on this program ({cause})")


@contextmanager
def started_worker(name: str, *, is_heard: bool) -> Iterator[Worker]:
    """`name` is that of the user's file. If the worker `is_heard`, its output is passed on."""
    command = [sys.executable, "-P", "-m", "amdaie_flow.frontend.worker", name]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LLVM_DISABLE_SYMBOLIZATION": "1",
    }
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment
        )
        assert process.stdin is not None
        worker = Worker(name, process.stdin, process, log)
        try:
            yield worker
            if is_heard:
                sys.stderr.write(worker.output())
        finally:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
