"""Host code that can pause in mid-call, on a greenlet."""

import ctypes
import weakref
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

import greenlet

from amdaie_flow.emulator.core.jit import loader
from amdaie_flow.emulator.core.state import State
from amdaie_passes.errors import Error

_Switch = ctypes.PYFUNCTYPE(None)

_orphans: deque[tuple[Any, ...]] = deque()
"""Coroutines that were stopped from the wrong thread, kept whole until their own can end them.

Were one dropped, greenlet would resume it on its own thread, with its code and its state freed.
"""


class Coroutine:
    """No Python runs on its stack, where ctypes would swallow an exception such as Ctrl-C."""

    def __init__(self, state: State, links: int, keep_alive: object) -> None:
        _stop_orphans()
        self._state = state
        self._greenlet = greenlet.greenlet(
            partial(loader.entry_point(), ctypes.addressof(state), links)
        )
        self._resumer = None
        self._switches: list[Any] = []
        self.stop = weakref.finalize(self, _stop, self._greenlet, state, self._switches, keep_alive)

    def resume(self) -> None:
        if greenlet.getcurrent() is not self._resumer:
            self._adopt(greenlet.getcurrent())
        self._greenlet.switch()

    def _adopt(self, resumer: Any) -> None:
        try:
            self._greenlet.parent = resumer
        except ValueError:
            raise Error("an emulated core can only run on the thread that started it") from None
        self._resumer = resumer
        self._switches.append(_Switch(resumer.switch))
        self._state.switch = ctypes.cast(self._switches[-1], ctypes.c_void_p)


def _stop(running: Any, state: State, *keep_alive: object) -> None:
    state.stopping = 1
    if not running or running.dead:
        return
    try:
        running.parent = greenlet.getcurrent()
    except ValueError:
        _orphans.append((running, state, *keep_alive))
    else:
        running.switch()


def _stop_orphans() -> None:
    with suppress(IndexError):  # Another thread may be taking them too.
        for _ in range(len(_orphans)):
            _stop(*_orphans.popleft())
