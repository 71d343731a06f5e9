"""Reading and writing the user's files: a failure is an `Error`, and never leaves half a file."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from amdaie_passes.errors import Error


def read(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None


def read_if_there(path: str | Path) -> bytes:
    return read(path) if Path(path).is_file() else b""


def check_writable(path: str | Path) -> None:
    """Refuse a destination now, rather than after the work that would go there."""
    if (obstacle := _obstacle(Path(path))) is not None:
        raise Error(f"cannot write {path}: {obstacle}")


def _obstacle(path: Path) -> str | None:
    try:
        if path.is_dir():
            return "it is a folder"
        if path.exists() and not os.access(path, os.W_OK):
            return "permission denied"
        if _is_stream(path):
            return None
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            return f"there is no folder {folder}"
        return None if os.access(folder, os.W_OK) else "permission denied"
    except OSError as error:
        return error.strerror


def check_distinct(paths: Iterable[str | Path]) -> None:
    """Refuse to let one of a command's files overwrite another."""
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise Error(f"cannot write {path}: the command also uses it for something else")
        seen.add(real)


def write(path: str | Path, content: bytes) -> None:
    """Whatever happens, even to two writers at once, `path` is the old file or a whole new one."""
    check_writable(path)
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which must not be replaced."""
    return path.exists() and not path.is_file()


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".amdaie-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
