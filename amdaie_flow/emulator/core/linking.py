"""Binds a program's functions and globals to one core."""

import ctypes
from functools import lru_cache

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core.ir.program import Function, Variable
from amdaie_flow.emulator.core.ir.reader import read_program
from amdaie_flow.emulator.core.jit import loader
from amdaie_flow.emulator.core.jit.code import ENTRY, Code, code_of
from amdaie_flow.emulator.core.state import WINDOW_BITS
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

DATA_ADDRESS = 0x10000
"""Only Peano's linker knows where a program's own globals go, so they get a window apart."""


class LinkedProgram:
    def __init__(self, program: CoreProgram, target: Target, hardware_floats: bool) -> None:
        self._program = read_program(program.ir)
        self._target = target
        self._hardware_floats = hardware_floats
        if self._program.triple.partition("-")[0] not in ("", target.isa):
            raise Error(f"the IR is for {self._program.triple}, not {target.isa}")
        self._addresses = dict(program.symbols)
        self.data = bytearray()
        for name, variable in self._program.variables.items():
            self.data += bytes(-len(self.data) % variable.alignment)
            self._addresses[name] = DATA_ADDRESS + len(self.data)
            self.data += _initial_bytes(variable)
        self._linked: dict[str, tuple[Code, ctypes.Array[ctypes.c_uint64]]] = {}
        self.entry_links = self._link(ENTRY, ())
        if _type_of(self._linked[ENTRY][0].function) != ["void"]:
            raise Error(f"@{ENTRY} must take and return nothing")

    def optimise_hot_functions(self) -> None:
        for code, _ in self._linked.values():
            code.optimise_if_hot()

    def _link(self, name: str, callers: tuple[str, ...]) -> int:
        """The address of the function's table of links."""
        if name in callers:
            raise HardwareFault(f"recurses through @{name}, so its stack has no bound")
        if name not in self._program.functions:
            raise Error(f"the function @{name} is not defined")
        if name not in self._linked:
            text, names = self._program.functions[name]
            code = code_of(text, self._target, self._hardware_floats)
            links = [ctypes.addressof(code.entry)]
            for index, named in enumerate(names):
                if calls := code.function.call_types.get(str(index)):
                    links.append(self._link(named, (*callers, name)))
                    if calls != {tuple(_type_of(self._linked[named][0].function))}:
                        raise Error(f"@{name} calls @{named} with the wrong types")
                else:
                    links.append(self._address_of(named))
            self._linked[name] = code, (ctypes.c_uint64 * len(links))(*links)
        return ctypes.addressof(self._linked[name][1])

    def _address_of(self, name: str) -> int:
        if name not in self._addresses:
            raise Error(f"the symbols give no address for @{name}")
        if not 0 <= self._addresses[name] < 1 << 20:
            raise Error(f"@{name} is at {self._addresses[name]:#x}, but addresses have 20 bits")
        return self._addresses[name]


def _type_of(function: Function) -> list[str]:
    return [function.result_type, *(parameter.type for parameter in function.parameters)]


@lru_cache(maxsize=256)
def _initial_bytes(variable: Variable) -> bytes:
    if variable.size > 1 << WINDOW_BITS:
        raise HardwareFault(f"has a global of {variable.size} bytes, more than its memory")
    library = loader.load(f"@data = constant {variable.initializer}", "data")
    return ctypes.string_at(library.addresses["data"], variable.size)
