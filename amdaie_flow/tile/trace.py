"""A trace records a kernel's ops as its Python runs, and knows the user's line for each."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType, TracebackType
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error

CARRY_ADVICE = "make a tile before the loop, and update it in place, with += or x[...] ="

_current: ContextVar["Trace"] = ContextVar("trace")


@dataclass(eq=False)
class Dimension:
    """Axes that must have one size are merged into one dimension."""

    size: int
    source: tuple[SSAValue, int] | None = None
    """This input and axis give the size at run time."""
    is_static: bool = False
    _merged_into: "Dimension | None" = None

    @property
    def root(self) -> "Dimension":
        return self._merged_into.root if self._merged_into else self

    def merge(self, other: "Dimension") -> None:
        ours, theirs = self.root, other.root
        if ours is not theirs:
            ours.is_static |= theirs.is_static
            theirs._merged_into = ours

    def fixed(self) -> int:
        """Gives the size as a plain number. The compiled kernel then takes no other."""
        self.root.is_static = True
        return self.size


@dataclass(eq=False)
class Scope:
    """This is the kernel's own block, or one trip of a loop."""

    block: Block
    indices: dict[str, Any] = field(default_factory=dict)
    written: dict[SSAValue, tuple[SSAValue, int]] = field(default_factory=dict)
    """Each of these outputs gets a tile when the trip ends, which was last set at that line."""


class Trace:
    def __init__(self, function: Callable[..., object]) -> None:
        self.code = inspect.unwrap(function).__code__
        self.arguments = Block()
        self.scopes = [Scope(Block())]
        self.loop_names: list[str] = []
        self.loop_sizes: dict[str, Dimension] = {}

    @staticmethod
    def current() -> "Trace":
        if (trace := _current.get(None)) is None:
            raise Error("tiles exist only inside a function that is marked @tl.kernel")
        return trace

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Whatever is refused within this is blamed on the user's line."""
        token = _current.set(self)
        try:
            yield
        except (Error, VerifyException) as error:
            line = self._line_of(error.__traceback__) or self.code.co_firstlineno
            raise Error(f"{self.code.co_filename}:{line}: error: {error}") from None
        finally:
            _current.reset(token)

    def _line_of(self, traceback: TracebackType | None) -> int | None:
        if traceback is None:
            return None
        is_users = traceback.tb_frame.f_code.co_filename == self.code.co_filename
        return self._line_of(traceback.tb_next) or (traceback.tb_lineno if is_users else None)

    @property
    def line(self) -> int:
        frame: FrameType | None = inspect.currentframe()
        while frame and frame.f_code.co_filename != self.code.co_filename:
            frame = frame.f_back
        return frame.f_lineno if frame else self.code.co_firstlineno

    def add(self, op: Operation, line: int | None = None) -> Operation:
        if len(self.scopes) == 1 and isinstance(self.scopes[0].block.last_op, tl.TilesOp):
            raise Error("a kernel has one outermost loop, and computes nothing after it")
        for operand in op.operands:
            self.check_visible(operand)
        op.attributes["line"] = IntegerAttr(line or self.line, i64)
        self.scopes[-1].block.add_op(op)
        op.verify_()
        return op

    @contextmanager
    def at_start_of(self, scope: Scope) -> Iterator[None]:
        """The ops that are added within this go before all others of an enclosing scope."""
        block = self.scopes[-1].block
        count = len(block.ops)
        yield
        added = [block.detach_op(op) for op in list(block.ops)[count:]]
        Rewriter.insert_op(added, InsertPoint.at_start(scope.block))

    def value(self, op: Operation) -> SSAValue:
        return self.add(op).results[0]

    def is_visible(self, value: SSAValue) -> bool:
        owner = value.owner
        return isinstance(owner, Block) or any(owner.parent is each.block for each in self.scopes)

    def check_visible(self, value: SSAValue) -> None:
        if not self.is_visible(value):
            raise Error(
                f"this uses a tile from a loop's earlier trip; to carry one, {CARRY_ADVICE}"
            )
