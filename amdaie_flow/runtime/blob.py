"""A large file stays on disk, so that weights take memory only where they are packed."""

import hashlib
import io
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from amdaie_flow import files
from amdaie_flow.runtime.chain import Bytes
from amdaie_passes.errors import Error

_LARGE_BYTES = 1 << 24
_CHUNK_BYTES = 1 << 22


class Blob:
    """It holds bytes, or an open file. Replacing or removing that file does no harm."""

    def __init__(self, content: bytes | BinaryIO, name: str = "the module") -> None:
        if isinstance(content, bytes) and len(content) > _LARGE_BYTES:
            with suppress(OSError):  # Without room on the disk, the bytes stay in memory.
                content = _spilled(content)
        self._content, self._name = content, name
        self._digests: dict[int, bytes] = {}
        if isinstance(content, bytes):
            self.size = len(content)
        else:
            self.size, self._modified = _status(content)
            weakref.finalize(self, content.close)

    @staticmethod
    def open(path: str | Path) -> "Blob":
        with suppress(OSError):  # Reading it whole will give the message.
            if Path(path).is_file() and Path(path).stat().st_size > _LARGE_BYTES:
                return Blob(Path(path).open("rb"), str(path))
        return Blob(files.read(path))

    def as_file(self) -> BinaryIO:
        return io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content

    def digest(self, size: int) -> bytes:
        """Gives the SHA-256 of that many first bytes, in hex."""
        digest = hashlib.sha256()
        for chunk in self._chunks(size):
            digest.update(chunk.data)
        return self._digests.setdefault(size, digest.hexdigest().encode())

    def view(self, start: int, size: int) -> Bytes:
        """The bytes take memory while they are read, until `release` or the end of the view."""
        self._check_unchanged()
        return self._view(start, size)

    def chunks(self, size: int | None = None) -> Iterator[Bytes]:
        self._check_unchanged()
        return self._chunks(self.size if size is None else size)

    def _chunks(self, size: int) -> Iterator[Bytes]:
        for start in range(0, size, _CHUNK_BYTES):
            yield self._view(start, min(_CHUNK_BYTES, size - start))

    def _view(self, start: int, size: int) -> Bytes:
        if start < 0 or start + size > self.size:
            raise Error(f"{self._name} is truncated or corrupted")
        if isinstance(self._content, bytes) or not size:
            content = self._content if isinstance(self._content, bytes) else b""
            return np.frombuffer(content, np.uint8)[start : start + size]
        skipped = start % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(
            self._content.fileno(), skipped + size, prot=mmap.PROT_READ, offset=start - skipped
        )
        return np.ndarray((size,), np.uint8, pages, skipped)

    def _check_unchanged(self) -> None:
        if isinstance(self._content, bytes):
            return
        size, modified = _status(self._content)
        if size == self.size and modified != self._modified and self._digests:
            known, self._digests = self._digests, {}  # The file may only have been touched.
            is_same = all(self.digest(length) == digest for length, digest in known.items())
            self._digests, self._modified = known, modified if is_same else self._modified
        if (size, modified) != (self.size, self._modified):
            raise Error(f"{self._name} has been overwritten since it was loaded; load it again")


def repeated(pattern: bytes, size: int) -> Bytes:
    return np.tile(np.frombuffer(pattern, np.uint8), size // len(pattern))


def release(view: Bytes) -> None:
    """Gives back the memory that reading a view of a file has taken. The view stays valid."""
    base: object = view
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and not view.flags.writeable:
        base.madvise(mmap.MADV_DONTNEED)


def _status(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


def _spilled(content: bytes) -> BinaryIO:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        return os.fdopen(os.dup(file.fileno()), "rb")
