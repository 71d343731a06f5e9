"""A core's program before linking, and its form in an artifact folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from amdaie_passes.errors import Error
from amdaie_passes.target import Tile

ENTRY = "main"

_SYMBOLS_FILE = "symbols.json"


@dataclass(frozen=True)
class CoreProgram:
    ir: str
    """LLVM IR whose entry is `@main`. Buffers are external globals."""
    symbols: Mapping[str, int]
    """The address of each global, as the core sees it."""
    stack_bytes: int
    """Reserved at the start of the core's own memory."""


def core_program_files(programs: Mapping[Tile, CoreProgram]) -> dict[str, bytes]:
    """`core_<column>_<row>.ll` for each core, and one `symbols.json`."""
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
    """From a folder that holds their `core_program_files`."""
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
