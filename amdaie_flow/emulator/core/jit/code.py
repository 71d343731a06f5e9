"""Compiled functions, shared by text among all cores and configurations of the process."""

import ctypes
from functools import lru_cache

from amdaie_flow.emulator.core.ir.loops import find_loops
from amdaie_flow.emulator.core.ir.program import Function
from amdaie_flow.emulator.core.ir.reader import read_function
from amdaie_flow.emulator.core.jit import loader
from amdaie_flow.emulator.core.jit.translation import FUNCTION, translate
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

ENTRY = "main"

_HOT_CYCLES = 2_000_000
"""Running this many unoptimised takes about as long as optimising a kernel."""


class Entry(ctypes.Structure):
    """Callers jump through this, so the code can be replaced while they run."""

    _fields_ = (("code", ctypes.c_void_p), ("cycles", ctypes.c_int64))


class Code:
    """Compiled quickly at first, and again with care if it turns out hot."""

    def __init__(self, function: Function, target: Target, hardware_floats: bool) -> None:
        self.function = function
        self.entry = Entry()
        self._ir = translate(function, target, hardware_floats)
        self._libraries: list[loader.Library] = []
        # The entry never returns, so it gets no second chance.
        self._compile(optimise=function.name == ENTRY and _loops_over_vectors(function))

    def optimise_if_hot(self) -> None:
        if not self._is_optimised and self.entry.cycles > _HOT_CYCLES:
            self._compile(optimise=True)

    def _compile(self, optimise: bool) -> None:
        self._is_optimised = optimise
        # A paused core may still be inside the earlier code.
        self._libraries.append(loader.load(self._ir, FUNCTION, optimise=optimise))
        self.entry.code = self._libraries[-1].addresses[FUNCTION]


@lru_cache(maxsize=512)
def code_of(text: str, target: Target, hardware_floats: bool) -> Code:
    function = read_function(text)
    try:
        return Code(function, target, hardware_floats)
    except RuntimeError as error:  # From LLVM, which does not take our translation.
        raise Error(f"the emulator cannot run @{function.name}: {error}") from error


def _loops_over_vectors(function: Function) -> bool:
    return any(
        instruction.opcode == "call" and instruction.type[0] == "<"
        for loop in find_loops(function)
        for label in loop.blocks
        for instruction in function.blocks[label]
    )
