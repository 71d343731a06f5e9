"""Compiled modules in the user's cache. A cache that is damaged or read-only only costs time."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

import amdaie_flow
import amdaie_passes
from amdaie_flow import files
from amdaie_flow.cpu_level import cpu_level
from amdaie_flow.options import Options
from amdaie_flow.runtime.program import Program, load
from amdaie_passes.errors import Error

_DEFAULT_GIB = 16
_LIMIT_VARIABLE = "AMDAIE_CACHE_GIB"


def cached(
    model: Iterable[str | bytes | memoryview], options: Options, build: Callable[[], Program]
) -> Program:
    """The module for these options and this `model`, which is all else that `build` depends on."""
    limit = _limit()
    if not limit or options.artifacts is not None:
        return build()
    path = _folder() / f"{_key(model, options)}.vmfb"
    with suppress(Error):
        program = load(path)
        with suppress(OSError):
            path.touch()
        return program
    program = build()
    with suppress(Error, OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        program.save(path)
        _evict(path.parent, limit)
    return program


def _key(model: Iterable[str | bytes | memoryview], options: Options) -> str:
    options = replace(options, target=options.required_target().name)
    digest = hashlib.sha256(f"{_compiler()} {cpu_level()} {options}".encode())
    for part in model:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()


@cache
def _compiler() -> str:
    """The source counts and not just its version, since people install from a clone."""
    roots = (Path(package.__path__[0]) for package in (amdaie_flow, amdaie_passes))
    source = b"".join(files.read(path) for root in roots for path in sorted(root.rglob("*.py")))
    return f"{hashlib.sha256(source).hexdigest()} {version('iree-base-compiler')}"


def _evict(folder: Path, limit: float) -> None:
    """The modules that were used last stay. A killed process's draft goes in its turn."""
    entries = sorted(
        ((each.stat(), each) for each in folder.iterdir()), key=lambda e: -e[0].st_mtime
    )
    total = 0
    for status, path in entries:
        total += status.st_size
        if total > limit:
            path.unlink(missing_ok=True)
            total -= status.st_size


def _limit() -> float:
    text = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_GIB)
    try:
        return max(float(text), 0) * 2**30
    except ValueError:
        raise Error(f"{_LIMIT_VARIABLE} must be a number, not {text!r}") from None


def _folder() -> Path:
    return user_cache_path("amdaie-flow") / "modules"
