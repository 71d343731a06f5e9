"""Refuses, before IREE runs, what would crash it or give a wrong answer without a word."""

import math
import re

from iree.compiler import ir

from amdaie_flow.frontend.diagnostics import error_at, unknown_op
from amdaie_flow.frontend.limits import MAX_TENSOR_ELEMENTS
from amdaie_flow.frontend.reading.structured import nested_ops
from amdaie_flow.frontend.signatures import shaped_type
from amdaie_flow.frontend.source import Source


def check_module(source: Source, module: ir.Operation) -> None:
    stored = _stored_resources(source)
    checked: set[ir.Type] = set()
    for op in nested_ops(module):
        if not module.context.is_registered_operation(op.name):
            raise error_at(source, op.location, unknown_op(op.name))
        for name in op.attributes:
            if (missing := _missing_weight(op, name, stored)) is not None:
                cause = (
                    f"the data of weight '{missing}' is missing; "
                    "export the model again without eliding large constants"
                )
                raise error_at(source, op.location, cause)
        for value in (*op.operands, *op.results):
            if value.type not in checked:
                checked.add(value.type)
                _check_size(source, op, value.type)


def _stored_resources(source: Source) -> set[str] | None:
    """The bindings cannot tell whether a resource has data. For bytecode, IREE finds out later."""
    if source.format != "text":
        return None
    section = source.outline.partition(b"{-#")[2]
    names = re.findall(rb'[{,]\s*(?://[^\n]*\s*)*([^\s"{,]+|"[^"\n]+")\s*:\s*"0x', section)
    return {name.decode().strip('"') for name in names}


def _missing_weight(op: ir.Operation, key: str, stored: set[str] | None) -> str | None:
    try:
        attribute = op.attributes[key]  # The bindings refuse some, such as complex constants.
        ir.DenseResourceElementsAttr(attribute)  # The bindings do not downcast to it by themselves.
    except (TypeError, ValueError):
        return None
    name = re.sub(r'^dense_resource<"?|"?> : .*$', "", str(attribute))
    is_escaped = "\\" in name
    is_missing = name == "__elided__" or not (stored is None or is_escaped or name in stored)
    return name if is_missing else None


def _check_size(source: Source, op: ir.Operation, value_type: ir.Type) -> None:
    shape, _ = shaped_type(str(value_type)) or ((), None)
    if math.prod(size for size in shape if size is not None) > MAX_TENSOR_ELEMENTS:
        limit = f"2^{MAX_TENSOR_ELEMENTS.bit_length() - 1}"
        raise error_at(source, op.location, f"{value_type} has more than {limit} elements")
