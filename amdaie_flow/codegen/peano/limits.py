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

_LIBRARY_FRAME_BYTES = 128
"""The start-up code and a division come without the sizes of their frames, and get this."""
_STACK_ALIGNMENT = 64


def check_limits(target: Target, tile: Tile, program: CoreProgram, elf: bytes, frames: str) -> None:
    """`frames` is what `llvm-readelf --stack-sizes` prints."""
    code, data = _extents(tile, elf)
    if code > target.program_bytes:
        raise Error(
            f"the program of core {tile} takes {code} bytes, "
            f"but a core holds {target.program_bytes}"
        )
    stack = data + -data % _STACK_ALIGNMENT + _deepest_stack(tile, program.ir, frames)
    if stack > program.stack_bytes:
        raise Error(
            f"the program of core {tile} needs {stack} bytes of stack, "
            f"but its aie.core has a stack_size of {program.stack_bytes}"
        )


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

    return depth(ENTRY) + _LIBRARY_FRAME_BYTES
