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


def write_core_programs(programs: Mapping[Tile, CoreProgram], folder: Path) -> None:
    """Write `core_<column>_<row>.ll` for each core, and one `symbols.json`."""
    index = {}
    for tile, program in sorted(programs.items()):
        name = f"core_{tile.column}_{tile.row}"
        (folder / f"{name}.ll").write_text(program.ir, encoding="utf-8")
        index[name] = {
            "column": tile.column,
            "row": tile.row,
            "stack_bytes": program.stack_bytes,
            "symbols": dict(program.symbols),
        }
    (folder / _SYMBOLS_FILE).write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")


def read_core_programs(folder: Path) -> dict[Tile, CoreProgram]:
    """The reverse of `write_core_programs`."""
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
