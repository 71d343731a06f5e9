"""Find ops, copy them to another scope, and clear away what is left over."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free

from amdaie_passes.building import Writer
from amdaie_passes.diagnostics import OpError

_Op = TypeVar("_Op", bound=Operation)


def ops_in(root: Operation, kind: type[_Op]) -> list[_Op]:
    """List the ops in order, so that the caller may rewrite them."""
    found: list[_Op] = []

    # Passes spend much of their time here, and `walk`'s nested generators are three times slower.
    def visit(op: Operation | None, is_alone: bool) -> None:
        while op is not None:
            if isinstance(op, kind):
                found.append(op)
            for region in op.regions:
                for block in region.blocks:
                    visit(block.first_op, is_alone=False)
            op = None if is_alone else op.next_op

    visit(root, is_alone=True)
    return found


def rewrite_once(op: Operation, *patterns: RewritePattern) -> None:
    """Offer each op in `op` to `patterns` in order, but none of the ops that they make."""
    applier = GreedyRewritePatternApplier(list(patterns), dce_enabled=False)
    for region in op.regions:
        PatternRewriteWalker(applier, apply_recursively=False).rewrite_region(region)


def users(value: SSAValue, kind: type[_Op]) -> list[_Op]:
    """List the ops of a kind that use `value`, in no particular order."""
    return [use.operation for use in value.uses if isinstance(use.operation, kind)]


def made_by(value: SSAValue, kind: type[_Op], user: Operation) -> _Op:
    if not isinstance(value.owner, kind):
        raise OpError(user, f"expected the result of an {kind.name}")
    return value.owner


def erase_with_operands(ops: Iterable[Operation]) -> None:
    """Erase `ops`, and then whatever was computed or allocated only for them."""
    pending = list(ops)
    for op in pending:
        if op.parent is None:
            continue
        producers = [value.owner for value in op.operands if isinstance(value.owner, Operation)]
        Rewriter.erase_op(op)
        for producer in producers:
            uses = [use.operation for result in producer.results for use in result.uses]
            if isinstance(producer, memref.AllocOp):
                if all(isinstance(use, memref.DeallocOp) for use in uses):
                    pending += uses or [producer]
            elif not uses and is_side_effect_free(producer):
                pending.append(producer)


@dataclass
class Importer:
    """Copies ops to `writer`, along with the side-effect-free ops that they depend on."""

    writer: Writer
    known: dict[SSAValue, SSAValue] = field(default_factory=dict)
    outside: Callable[[SSAValue], SSAValue | None] = lambda value: None
    """This is asked first about each value that is not `known`."""

    def copy(self, op: _Op) -> _Op:
        inside = set(ops := list(op.walk()))
        for inner in ops:
            for operand in inner.operands:
                owner = operand.owner
                if (owner if isinstance(owner, Operation) else owner.parent_op()) not in inside:
                    self.value(operand, inner)
        return self.writer.add(op.clone(self.known))

    def value(self, value: SSAValue, user: Operation) -> SSAValue:
        if value not in self.known:
            self.known[value] = self._fetch(value, user)
        return self.known[value]

    def _fetch(self, value: SSAValue, user: Operation) -> SSAValue:
        if (found := self.outside(value)) is not None:
            return found
        match op := value.owner:
            case arith.ConstantOp(value=IntegerAttr() as number) if value.type == IndexType():
                return self.writer.index(number.value.data)
            case Operation() if is_side_effect_free(op):
                self.copy(op)
                return self.known[value]
        name = f"%{value.name_hint}" if value.name_hint else "a value"
        raise OpError(user, f"uses {name}, which is not available where this op will run")
