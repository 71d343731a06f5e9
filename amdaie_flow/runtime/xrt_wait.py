"""XRT aborts the process if a run is freed before it ends, so every run is seen through here."""

import ctypes
import errno
import os
import time
from types import ModuleType
from typing import Any

from amdaie_passes.errors import Error

XRT_ERRORS = (RuntimeError, MemoryError, OSError)

_SLICE_MILLISECONDS = 5
"""pyxrt holds Python's global lock while it waits, so other threads run between slices."""
_UNFINISHED = ("NEW", "QUEUED", "RUNNING", "SUBMITTED")
_NOT_YET = (os.strerror(errno.EINTR), "unexpected command state")
"""XRT 2.25 says the second when a slice is over or a signal comes, and when Linux 6.14 gives up."""
_PATIENCE_SECONDS = 65.0
"""Linux 6.14 gives up on a hang after 60 s, and later drivers after 2 s."""


def keep_for_ever(thing: object) -> None:
    """Python then never frees it, not even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


_interrupted: list[tuple[Any, object]] = []
"""These runs are not known to have ended. Each keeps the buffers that it may still write."""
keep_for_ever(_interrupted)


def run_to_end(pyxrt: ModuleType, run: Any, buffers: object) -> None:
    """Starts a run and waits. Ctrl-C takes effect when the run ends, or if it comes twice."""
    is_refused = True
    try:
        run.start()
        is_refused = False
        state = _wait(pyxrt, run)
    except BaseException as failure:
        if not (is_refused and isinstance(failure, XRT_ERRORS)):
            _interrupted.append((run, buffers))
            finish_interrupted_runs(pyxrt)
        raise
    if not _has_ended(state):
        keep_for_ever((run, buffers))
    if state != pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
        # Linux 6.14 gives up on a hang without setting any state.
        ending = f"it ended in {state.name}" if _has_ended(state) else "the driver gave up on it"
        raise Error(
            f"the NPU did not complete the run: {ending}. `sudo dmesg` has the driver's account, "
            "--device emulator names the cause of a hang, and amdaie-doctor tests this machine"
        )


def finish_interrupted_runs(pyxrt: ModuleType) -> None:
    """Such a run may still write to its buffers, and it holds its context."""
    while _interrupted:
        if not _has_ended(_wait(pyxrt, _interrupted[-1][0])):
            keep_for_ever(_interrupted[-1])
        _interrupted.pop()


def _has_ended(state: Any) -> bool:
    return state.name.removeprefix("ERT_CMD_STATE_") not in _UNFINISHED


def _wait(pyxrt: ModuleType, run: Any) -> Any:
    """Gives the run's state once the driver has finished with it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            is_over = run.wait(_SLICE_MILLISECONDS) != pyxrt.ert_cmd_state.ERT_CMD_STATE_TIMEOUT
        except RuntimeError as error:
            if not any(message in str(error) for message in _NOT_YET):
                raise
            is_over = False
        # `wait` says TIMEOUT both when the slice is over and when the run has hung.
        state = run.state()
        if is_over or _has_ended(state) or time.monotonic() > deadline:
            return state
