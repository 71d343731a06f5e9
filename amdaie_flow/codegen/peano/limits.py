"""Checks a linked program. Too much code links without a word, and a stack has no guard."""

import io
import re

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from amdaie_flow.binary.core_program import ENTRY, CoreProgram
from amdaie_flow.codegen.peano.linker_script import OWN_MEMORY
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile

START_UP_STACK_BYTES = 128
"""The start-up code and a division come without the sizes of their frames, and get this."""
_STACK_ALIGNMENT = 64


class CoreOverflowError(Error):
    """A core's code or its stack does not fit. Another plan may."""

    def __init__(self, tile: Tile, needed: int, room: int, *, is_stack: bool) -> None:
        self.needed, self.room, self.is_stack = needed, room, is_stack
        super().__init__(
            f"the program of core {tile} needs {needed} bytes of stack, "
            f"but its aie.core has a stack_size of {room}"
            if is_stack
            else f"the program of core {tile} takes {needed} bytes, but a core holds {room}"
        )


def check_limits(target: Target, tile: Tile, program: CoreProgram, elf: bytes, frames: str) -> None:
    """`frames` is what `llvm-readelf --stack-sizes` prints."""
    code, data = _extents(tile, elf)
    stack = data + -data % _STACK_ALIGNMENT + _deepest_stack(tile, program.ir, frames)
    check_sizes(target, tile, program, code, stack)


def check_sizes(target: Target, tile: Tile, program: CoreProgram, code: int, stack: int) -> None:
    if code > target.program_bytes:
        raise CoreOverflowError(tile, code, target.program_bytes, is_stack=False)
    if stack > program.stack_bytes:
        raise CoreOverflowError(tile, stack, program.stack_bytes, is_stack=True)


def _extents(tile: Tile, elf: bytes) -> tuple[int, int]:
    """Return the bytes of code, and of data."""
    try:
        segments = [each.header for each in ELFFile(io.BytesIO(elf)).iter_segments("PT_LOAD")]
    except ELFError as error:
        raise Error(f"Peano made no ELF file for core {tile}: {error}") from None
    code, data = 0, OWN_MEMORY
    for segment in segments:
        end = segment.p_paddr + segment.p_memsz
        if segment.p_flags & P_FLAGS.PF_X:
            code = max(code, end)
        else:
            data = max(data, end)
    return code, data - OWN_MEMORY


def _deepest_stack(tile: Tile, ir: str, frames: str) -> int:
    sizes = {
        name: int(size)
        for size, names in re.findall(r"^ *(\d+) +(\S.*)$", frames, flags=re.MULTILINE)
        for name in names.strip().split(", ")
    }
    bodies = dict(re.findall(r'^define [^@]*@"?([^"(]+)"?\((.*?)^}', ir, flags=re.M | re.DOTALL))

    def depth(name: str) -> int:
        if name not in sizes:
            raise Error(f"Peano did not say how much stack @{name} of core {tile} needs")
        callees = set(re.findall(r'call [^@\n]*@"?([^"(]+)"?\(', bodies[name])) & bodies.keys()
        return sizes[name] + max(map(depth, callees), default=0)

    return depth(ENTRY) + START_UP_STACK_BYTES
