"""Keeps linked programs on disk. A cache that is damaged or cannot be written only costs time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def key(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def read(key: str) -> bytes | None:
    try:
        entry = (_folder() / key).read_bytes()
    except (OSError, RuntimeError):
        return None
    digest, elf = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return elf if hashlib.sha256(elf).digest() == digest else None


def write(key: str, elf: bytes) -> None:
    """Write by renaming, so that another process never reads half an entry."""
    with suppress(OSError, RuntimeError):
        _folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
            entry = Path(scratch, key)
            entry.write_bytes(hashlib.sha256(elf).digest() + elf)
            entry.replace(_folder() / key)


def _folder() -> Path:
    """This raises RuntimeError for a user who has no home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "amdaie-flow", "cores")
