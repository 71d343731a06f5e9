"""Finds the multipliers that can do a matmul on a given core."""

from amdaie_flow.codegen.llvm.builder import LEAST_CODE, Builder
from amdaie_flow.codegen.llvm.types import BF16, F32, I16, I32, bits_of
from amdaie_flow.codegen.matmul import emulated_bf16
from amdaie_flow.codegen.matmul.axes import Matmul, in_blocks
from amdaie_flow.codegen.matmul.multiplier import Multiplier
from amdaie_flow.codegen.matmul.native import MACS, NativeMultiplier, SplitMultiplier


def multipliers_for(builder: Builder, matmul: Matmul) -> list[Multiplier]:
    """There are none unless the operands are in blocks that the core multiplies."""
    operand, result = matmul.operand_type, matmul.result_type
    if (operand == BF16) != (result in (BF16, F32)) or bits_of(result) < bits_of(operand):
        return []
    if mac := MACS.get((builder.target.isa, I16 if operand == I32 else operand)):
        kind = SplitMultiplier if operand == I32 else NativeMultiplier
        return [kind(builder, blocked)] if (blocked := in_blocks(matmul, mac.block)) else []
    return _for_emulated_bf16(builder, matmul) if operand == BF16 else []


def _for_emulated_bf16(builder: Builder, matmul: Matmul) -> list[Multiplier]:
    blocked = in_blocks(matmul, emulated_bf16.BLOCK)
    if blocked and matmul.allows_block_float:
        return [emulated_bf16.BlockFloatMultiplier(builder, blocked)]
    if blocked is None:
        blocked = in_blocks(matmul, emulated_bf16.HALF_BLOCK)
        if blocked is None or blocked.rows.size % 2 or blocked.a_is_transposed:
            return []
    plain = emulated_bf16.OuterProductMultiplier(builder, blocked)
    if builder.size_weight >= LEAST_CODE:
        return [plain]
    return [plain, emulated_bf16.StagedOuterProductMultiplier(builder, blocked)]
