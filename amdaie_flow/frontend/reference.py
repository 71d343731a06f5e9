"""Widens a model's bf16 and f16 values to f32, which makes it the reference for `--check`.

Ops that compute or move values change their types in place. All others, such as constants, bit
casts, weights, state and the function's own boundary, keep theirs, between two conversions.
IREE's own promotion would change those too, and misread every weight archive.
"""

from iree.compiler import ir
from iree.compiler.dialects import arith

from amdaie_flow.frontend.reading.structured import element_type, is_tensor, nested_ops, producer

_DIALECTS = ("arith", "cf", "iree_linalg_ext", "linalg", "math", "scf", "tensor")
_READ_BITS = ("arith.bitcast", "arith.constant", "tensor.bitcast")
_CONVERSIONS = ("arith.extf", "arith.truncf")


def widen_to_f32(module: ir.Operation) -> None:
    ops = list(nested_ops(module))
    narrow_uses = [
        (op, place, operand.type)
        for op in ops
        if not _changes_type(op)
        for place, operand in enumerate(op.operands)
        if _is_narrow(operand)
    ]
    for op in ops:
        for result in filter(_is_narrow, op.results):
            _widen(result, None if _changes_type(op) else ir.InsertionPoint.after(op))
        for region in op.regions:
            for number, block in enumerate(region.blocks):
                in_place = _changes_type(op) or number > 0
                for argument in filter(_is_narrow, block.arguments):
                    _widen(argument, None if in_place else ir.InsertionPoint.at_block_begin(block))
    for op, place, narrow in narrow_uses:
        op.operands[place] = arith.truncf(narrow, op.operands[place], ip=ir.InsertionPoint(op))
    for op in ops:
        if op.name in _CONVERSIONS and op.result.type == op.operands[0].type:
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()
        elif op.name == "tensor.extract":
            _widen_after_extracting(op)


def _widen_after_extracting(op: ir.Operation) -> None:
    """IREE would otherwise widen the whole tensor on the stack of an op that reads one element."""
    conversion = producer(op.operands[0])
    if conversion is None or conversion.name != "arith.extf":
        return
    if _is_narrow(conversion.operands[0]) and element_type(op.result) == "f32":
        op.operands[0] = conversion.operands[0]
        op.result.set_type(op.operands[0].type.element_type)
        _widen(op.result, ir.InsertionPoint.after(op))


def _changes_type(op: ir.Operation) -> bool:
    return op.name.partition(".")[0] in _DIALECTS and op.name not in _READ_BITS


def _is_narrow(value: ir.Value) -> bool:
    return element_type(value) in ("bf16", "f16")


def _widen(value: ir.Value, conversion_at: ir.InsertionPoint | None) -> None:
    f32 = ir.F32Type.get()
    wide = ir.RankedTensorType.get(value.type.shape, f32) if is_tensor(value) else f32
    if conversion_at is None:
        value.set_type(wide)
    else:
        widened = arith.extf(wide, value, ip=conversion_at)
        value.replace_all_uses_except(widened, widened.owner.operation)
