"""Says how two recordings of one program differ."""

import json
import re
from pathlib import Path

_PARTS = {
    "PDIs": ("*/design.pdi",),
    "instruction streams": ("*/insts.bin", "submitted.bin"),
    "core IR": ("*/*.ll",),
}

_NAME = re.compile(r'(?m)[%@](?!"?llvm\.)(?:"[^"]*"|[\w.$-]+)|^(?:"[^"]*"|[\w.$-]+)(?=:$)')


def differences(old: Path, new: Path) -> list[str]:
    """Each part that changed, and each cycle count that grew. Kernels pair up in order of name."""
    found = [part for part, globs in _PARTS.items() if _read(old, globs) != _read(new, globs)]
    before, after = _cycles(old), _cycles(new)
    grown = (key for key in before if after[key] > before[key])
    return found + [f"{key} grew from {before[key]:,} to {after[key]:,}" for key in grown]


def _read(folder: Path, globs: tuple[str, ...]) -> list[bytes | str]:
    paths = [path for glob in globs for path in sorted(folder.glob(glob))]
    return [
        without_names(path.read_text()) if path.suffix == ".ll" else path.read_bytes()
        for path in paths
    ]


def without_names(ir: str) -> str:
    """LLVM IR with its values, blocks and symbols numbered, so that a rename is no difference."""
    numbers: dict[str, int] = {}

    def number(match: re.Match[str]) -> str:
        name = match[0].removeprefix("%").replace('"', "")
        return f"%{numbers.setdefault(name, len(numbers))}"

    return _NAME.sub(number, ir)


def _cycles(folder: Path) -> dict[str, int]:
    path = folder / "cycles.json"
    return json.loads(path.read_text()) if path.exists() else {}
