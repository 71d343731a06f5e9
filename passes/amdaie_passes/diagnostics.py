"""Passes give errors, which stop the compile, and remarks on request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation

from amdaie_passes.errors import Error

NO_LINE = (0, 0)
"""These are the line and column of an op whose file has none, as bytecode has not."""

RemarkHandler = Callable[[Operation, str], None]

_remark_handler: ContextVar[RemarkHandler | None] = ContextVar("remark_handler", default=None)


def source_location(op: Operation | None) -> FileLineColLoc | None:
    """Return where `op` was written or, for an op that a pass made, the nearest op around it."""
    while op is not None and not isinstance(op.location, FileLineColLoc):
        op = op.parent_op()
    return op.location if op is not None and isinstance(op.location, FileLineColLoc) else None


def describe(op: Operation, severity: str, message: str) -> str:
    return describe_at(source_location(op), severity, message)


def describe_at(at: FileLineColLoc | None, severity: str, message: str) -> str:
    """Format a diagnostic as MLIR does: `file:line:column: severity: message`."""
    if at is None:
        return f"{severity}: {message}"
    if (at.line.data, at.column.data) == NO_LINE:
        return f"{at.filename.data}: {severity}: {message}"
    return f"{at.filename.data}:{at.line.data}:{at.column.data}: {severity}: {message}"


class OpError(Error):
    """The IR at `op` cannot be compiled."""

    def __init__(self, op: Operation, message: str) -> None:
        super().__init__(describe(op, "error", message))
        self.op = op
        self.message = message


@contextmanager
def blaming(op: Operation, subject: str) -> Iterator[None]:
    """Give errors from code that knows nothing of IR the place of `op`."""
    try:
        yield
    except OpError:
        raise
    except Error as error:
        raise OpError(op, f"{subject}: {error}") from None


def remark(op: Operation, message: str) -> None:
    """Say why a pass left `op` as it was, if anyone is listening."""
    if handler := _remark_handler.get():
        handler(op, message)


@contextmanager
def remarks_to(handler: RemarkHandler) -> Iterator[None]:
    token = _remark_handler.set(handler)
    try:
        yield
    finally:
        _remark_handler.reset(token)
