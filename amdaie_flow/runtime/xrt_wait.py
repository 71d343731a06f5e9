"""XRT aborts the process if a run is freed before it ends, so every run is seen through here."""

import ctypes
import errno
import os
from types import ModuleType
from typing import Any

from amdaie_passes.errors import Error

XRT_ERRORS = (RuntimeError, MemoryError, OSError)

_SLICE_MILLISECONDS = 5
"""pyxrt holds Python's global lock while it waits, so other threads run between slices."""
_UNFINISHED = ("NEW", "QUEUED", "RUNNING", "SUBMITTED")


def keep_for_ever(thing: object) -> None:
    """Python then never frees it, not even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


_started: list[tuple[Any, object]] = []
"""These runs are not known to have ended. Each keeps the buffers that it may still write."""
keep_for_ever(_started)


def run_to_end(pyxrt: ModuleType, run: Any, buffers: object) -> None:
    """Starts a run and waits. Ctrl-C takes effect when the run ends, or if it comes twice."""
    _started[:] = [entry for entry in _started if not _has_ended(entry[0].state())]
    _started.append((run, buffers))
    try:
        run.start()
    except XRT_ERRORS:
        _started.pop()
        raise
    try:
        state = _wait(pyxrt, run)
    except XRT_ERRORS:
        raise
    except BaseException:
        _wait(pyxrt, run)
        raise
    finally:
        if _has_ended(run.state()):
            _started.pop()
    if state != pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
        # Linux 6.14 gives up on a hang without setting any state.
        ending = f"it ended in {state.name}" if _has_ended(state) else "the driver gave up on it"
        raise Error(
            f"the NPU did not complete the run: {ending}. `sudo dmesg` has the driver's account, "
            "--device emulator names the cause of a hang, and amdaie-doctor tests this machine"
        )


def _has_ended(state: Any) -> bool:
    return state.name.removeprefix("ERT_CMD_STATE_") not in _UNFINISHED


def _wait(pyxrt: ModuleType, run: Any) -> Any:
    """Gives the run's state once the driver has finished with it."""
    while True:
        try:
            result = run.wait(_SLICE_MILLISECONDS)
        except RuntimeError as error:
            if os.strerror(errno.EINTR) in str(error):
                continue
            raise
        # `wait` says TIMEOUT both when the slice is over and when the run has hung.
        state = run.state()
        if result != pyxrt.ert_cmd_state.ERT_CMD_STATE_TIMEOUT or _has_ended(state):
            return state
