"""Starts a command, and turns whatever goes wrong in it into a short message."""

import atexit
import errno
import gc
import platform
import shlex
import shutil
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import typer

from amdaie_flow.garbage import collect_rarely
from amdaie_passes.errors import Error

_PACKAGES = ("amdaie-flow", "iree-base-compiler", "iree-base-runtime", "xdsl", "llvmlite", "numpy")
_MAX_COPIED_BYTES = 64 << 20
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_command(name: str, command: Callable[..., None], **settings: Any) -> None:
    """`settings` go to `typer.Typer.command`."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.command(**settings)(command)
    warnings.formatwarning = lambda message, *_: _as_diagnostic("warning", message) + "\n"
    collect_rarely()
    atexit.register(gc.freeze)  # Or leaving would collect all the IR first.
    try:
        app(prog_name=name)
    except Error as error:
        _fail(_as_diagnostic("error", error))
    except MemoryError:
        _fail("error: out of memory")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _OUT_OF_SPACE:
            _fail(f"error: cannot write {error.filename or 'the output'}: {error.strerror}")
        summary = traceback.format_exception_only(error)[0].splitlines()[0]
        _fail(
            f"internal error: {summary[:300]}\n"
            f"This is a fault in amdaie-flow, not in your input.\n{_leave_reproducer(error)}"
        )


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(1)


def _as_diagnostic(severity: str, problem: object) -> str:
    """A message about a place in a file already says `FILE:LINE:COLUMN: error:`."""
    message = str(problem)
    return message if f"{severity}: " in message.partition("\n")[0] else f"{severity}: {message}"


def _leave_reproducer(error: Exception) -> str:
    try:
        folder = Path(tempfile.mkdtemp(prefix="amdaie-reproducer-"))
        notes = [
            shlex.join(sys.argv),
            f"Python {platform.python_version()} on {platform.platform()}",
            *(f"{package} {version(package)}" for package in _PACKAGES),
            "".join(traceback.format_exception(error)),
        ]
        (folder / "failure.txt").write_text("\n".join(notes), "utf-8", "backslashreplace")
        for path in _named_files():
            shutil.copy(path, folder)
    except OSError as obstacle:
        return f"Writing a reproducer failed too: {obstacle}"
    return f"Please report it with the reproducer in {folder}, which holds copies of your inputs."


def _named_files() -> list[Path]:
    named = (argument.rpartition("=")[2].lstrip("@+*") for argument in sys.argv[1:])
    paths = [Path(name) for name in named if len(name) < 256]
    return [path for path in paths if path.is_file() and path.stat().st_size <= _MAX_COPIED_BYTES]
