"""Reads ONNX's QDQ form as the integer ops that it stands for."""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.rules import apply_rules
from amdaie_flow.frontend.qdq import codes, requantization


def multiply_codes(module: ir.Operation) -> None:
    apply_rules(module, requantization.RULES)
    apply_rules(module, codes.RULES)
