"""Holds a core's program before linking, and writes it to an artifact folder."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from amdaie_passes.errors import Error
from amdaie_passes.target import Tile

ENTRY = "main"
SIZE_COMMENT = "; estimated bytes of code: "

_SYMBOLS_FILE = "symbols.json"
_SIZE = re.compile(rf"{SIZE_COMMENT}\d{{1,9}}")
_BUFFER = re.compile(r'^@"?([^"\s]+)"? = external global \[(\d+) x i8\]', re.MULTILINE)


@dataclass(frozen=True)
class CoreProgram:
    ir: str
    """The LLVM IR has `@main` as its entry, and buffers as external globals."""
    symbols: Mapping[str, int]
    """Each global has this address, as the core sees it."""
    stack_bytes: int
    """The stack may take this much, at the start of the core's own memory."""
    buffer_bytes: Mapping[str, int] = field(default_factory=dict, compare=False)
    """Each global has this size."""
    needed_stack_bytes: int = field(default=0, compare=False)
    """The code generator expects this much of the stack to be used."""

    @property
    def code_bytes(self) -> int:
        """Return the code that Peano is expected to make, or 0 if the IR does not say."""
        first_line = self.ir.partition("\n")[0]
        return int(first_line.removeprefix(SIZE_COMMENT)) if _SIZE.fullmatch(first_line) else 0

    @staticmethod
    def from_ir(ir: str, symbols: Mapping[str, int], stack_bytes: int) -> "CoreProgram":
        """Recover the sizes of a program that was stored without them."""
        sizes = {name: int(size) for name, size in _BUFFER.findall(ir)}
        return CoreProgram(ir, symbols, stack_bytes, sizes, stack_bytes)


def core_program_files(programs: Mapping[Tile, CoreProgram]) -> dict[str, bytes]:
    """Return `core_<column>_<row>.ll` for each core, and one `symbols.json`."""
    contents, index = {}, {}
    for tile, program in sorted(programs.items()):
        name = f"core_{tile.column}_{tile.row}"
        contents[f"{name}.ll"] = program.ir.encode()
        index[name] = {
            "column": tile.column,
            "row": tile.row,
            "stack_bytes": program.stack_bytes,
            "symbols": dict(program.symbols),
        }
    return contents | {_SYMBOLS_FILE: f"{json.dumps(index, indent=2)}\n".encode()}


def read_core_programs(folder: Path) -> dict[Tile, CoreProgram]:
    """Read a folder that holds their `core_program_files`."""
    index_path = folder / _SYMBOLS_FILE
    try:
        return {
            Tile(int(core["column"]), int(core["row"])): CoreProgram(
                ir=(folder / f"{name}.ll").read_text(encoding="utf-8"),
                symbols={symbol: int(address) for symbol, address in core["symbols"].items()},
                stack_bytes=int(core["stack_bytes"]),
            )
            for name, core in json.loads(index_path.read_text(encoding="utf-8")).items()
        }
    except OSError as error:
        raise Error(f"cannot read {error.filename}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Error(f"{index_path} does not describe core programs: {error!r}") from error
