"""A forked child inherits the parent's objects, but none of its threads."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from amdaie_passes.errors import Error

_runs: set[object] = set()
_was_forked_mid_run = False
_thread_owners: WeakSet[object] = WeakSet()


@contextmanager
def running() -> Iterator[None]:
    """A run holds locks, which a child that was forked meanwhile would wait on for ever."""
    if _was_forked_mid_run:
        raise Error(
            "this process was forked while another thread was running a module, so it can run "
            "none; start it with multiprocessing's 'spawn' or 'forkserver' method"
        )
    _runs.add(run := object())
    try:
        yield
    finally:
        _runs.discard(run)


def never_free_in_children(owner: object) -> None:
    """Freeing `owner` joins its threads, and in a child that would never end."""
    _thread_owners.add(owner)


def _enter_child() -> None:
    global _was_forked_mid_run
    _was_forked_mid_run |= bool(_runs)
    for owner in _thread_owners:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # Python frees even globals at exit.


os.register_at_fork(after_in_child=_enter_child)
