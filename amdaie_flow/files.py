"""Reading and writing the user's files: a failure is an `Error`, and never leaves half a file."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from amdaie_passes.errors import Error

_Content = bytes | Iterable[memoryview]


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
        if is_stream(path):
            return None
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            return f"there is no folder {folder}"
        return None if os.access(folder, os.W_OK) else "permission denied"
    except OSError as error:
        return error.strerror


def is_same(first: str | Path, second: str | Path) -> bool:
    """Tells whether writing one would replace the other. Nothing replaces a device file."""
    try:
        return Path(first).samefile(second) and not is_stream(Path(first))
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def write(path: str | Path, content: _Content) -> None:
    """Whatever happens, even to two writers at once, `path` is the old file or a whole new one."""
    check_writable(path)
    try:
        if is_stream(Path(path)):
            with Path(path).open("wb") as stream:
                stream.writelines(_chunks(content))
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which must not be replaced."""
    return path.exists() and not path.is_file()


def _replace(path: Path, content: _Content) -> None:
    draft = _draft_beside(path)
    try:
        _fill(draft, path, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_together(root: Path, contents: Mapping[Path, bytes], stale: Sequence[str] = ()) -> None:
    """Write files that belong together, in folders under `root`: all of them, or none.

    Those folders lose their other files that match a pattern in `stale`.
    """
    folders = {path.parent for path in contents}
    drafts = {path: _draft_beside(path) for path in contents}
    culprit = root

    def publish() -> None:
        for path, draft in drafts.items():
            if draft.exists():
                draft.replace(path)
        for path in [path for each in folders for glob in stale for path in each.glob(glob)]:
            if path not in contents:
                path.unlink()

    try:
        with _made({root, *folders}), _locked(root):
            try:
                for culprit, content in contents.items():
                    check_writable(culprit)
                    _fill(drafts[culprit], culprit, content)
                try:
                    publish()
                except KeyboardInterrupt:  # Too late to turn back.
                    publish()
                    raise
            finally:
                for draft in drafts.values():
                    draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {culprit}: {error.strerror}") from None


@contextmanager
def _made(folders: set[Path]) -> Iterator[None]:
    """After a failure, the folders that were not there before are gone again."""
    missing = sorted({each for f in folders for each in (f, *f.parents) if not each.is_dir()})
    try:
        for folder in missing:
            if folder.is_file():
                raise Error(f"cannot write into {folder}: it is a file, not a folder")
            folder.mkdir(exist_ok=True)
        yield
    except BaseException:
        for folder in reversed(missing):
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".amdaie-{secrets.token_hex(8)}")


def _chunks(content: _Content) -> Iterable[bytes | memoryview]:
    return [content] if isinstance(content, bytes) else content


def _fill(draft: Path, path: Path, content: _Content) -> None:
    with draft.open("xb") as file:
        file.writelines(_chunks(content))
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, draft)
