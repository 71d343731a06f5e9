"""Check IR, and blame the op at fault."""

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import NoTerminator

from amdaie_passes.diagnostics import OpError
from amdaie_passes.text.view_rules import view_fault


def verify(root: Operation) -> None:
    """Raises `OpError` at the first op that breaks its own rules or uses a value it cannot see."""
    _verify(root, set())


def _verify(op: Operation, visible: set[SSAValue]) -> None:
    """xDSL does not check dominance. Between the blocks of one region, neither do we."""
    for number, operand in enumerate(op.operands):
        if operand not in visible:
            raise OpError(op, f"operand #{number} of '{op.name}' does not dominate this use")
    for region in op.regions:
        defined: list[SSAValue] = []
        for block in region.blocks:
            if block.is_empty and len(region.blocks) == 1 and not op.has_trait(NoTerminator):
                raise OpError(op, f"'{op.name}' op has an empty block, which needs a terminator")
            defined += block.args
            visible.update(block.args)
            for inner in block.ops:
                _verify(inner, visible)
                defined += inner.results
                visible.update(inner.results)
        visible.difference_update(defined)
    if fault := _fault(op) or view_fault(op):
        raise OpError(op, f"'{op.name}' op {fault}")


def _fault(op: Operation) -> str | None:
    if isinstance(op, FillOp) and op.operand_types[:1] == (IndexType(),):
        return None  # MLIR fills with an index too, which xDSL's verifier refuses.
    try:
        op.verify(verify_nested_ops=False)
    except Exception as error:  # xDSL's verifiers also fail by assertion and by ValueError.
        return " ".join(str(error).split()) or "is malformed"
    return None
