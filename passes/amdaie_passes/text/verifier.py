"""Check IR, and blame the op at fault."""

from xdsl.ir import Operation, SSAValue

from amdaie_passes.diagnostics import OpError
from amdaie_passes.text.view_rules import view_fault


def verify(root: Operation) -> None:
    """Raises `OpError` at the first op that breaks its own rules or uses a value it cannot see."""
    _check_dominance(root, set())
    is_valid = _fault(root) is None
    for op in root.walk(region_first=True):
        if fault := (None if is_valid else _fault(op)) or view_fault(op):
            raise OpError(op, f"'{op.name}' op {fault}")


def _fault(op: Operation) -> str | None:
    try:
        op.verify()
    except Exception as error:  # xDSL's verifiers also fail by assertion and by ValueError.
        return " ".join(str(error).split()) or "is malformed"
    return None


def _check_dominance(op: Operation, visible: set[SSAValue]) -> None:
    """xDSL does not check this. Between the blocks of one region, neither do we."""
    for number, operand in enumerate(op.operands):
        if operand not in visible:
            raise OpError(op, f"operand #{number} of '{op.name}' does not dominate this use")
    for region in op.regions:
        defined: list[SSAValue] = []
        for block in region.blocks:
            defined += block.args
            visible.update(block.args)
            for inner in block.ops:
                _check_dominance(inner, visible)
                defined += inner.results
                visible.update(inner.results)
        visible.difference_update(defined)
