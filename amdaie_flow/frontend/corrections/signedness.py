"""Keeps IREE's import from reading the unsigned operands of a StableHLO product as signed.

It folds a conversion into the product, and the linalg op that it makes extends with the sign. So
the conversion is written out, behind a barrier that lasts until the import is done.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import (
    element_type,
    is_tensor,
    nested_ops,
    producer,
    shape_of,
)

_PRODUCTS = ("dot", "dot_general", "einsum", "convolution", "dynamic_conv")
_OURS = "amdaie.unsigned"


def shield_unsigned_operands(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        dialect, _, name = op.name.partition(".")
        if dialect != "stablehlo" or name not in _PRODUCTS or not is_tensor(op.result):
            continue
        for place, operand in enumerate(list(op.operands)[:2]):
            if _widens_unsigned(operand, element_type(op.result)):
                with ir.InsertionPoint(op), ir.Location.name(_OURS, op.location):
                    wide = building.tensor_type(shape_of(operand), element_type(op.result))
                    converted = building.make("stablehlo.convert", wide, operand)
                    op.operands[place] = building.make(
                        "stablehlo.optimization_barrier", wide, converted
                    )


def remove_shields(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        if op.name == "util.optimization_barrier" and _OURS in str(op.location):
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _widens_unsigned(operand: ir.Value, result_type: str) -> bool:
    types = [element_type(operand)]
    while (source := producer(operand)) is not None and source.name == "stablehlo.convert":
        operand = source.operands[0]
        types.append(element_type(operand))
    return any(each != result_type and (each == "i1" or each.startswith("ui")) for each in types)
