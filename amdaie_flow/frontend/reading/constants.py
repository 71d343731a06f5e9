"""Reads the elements of a tensor that the module stores."""

import math
import re

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import (
    element_type,
    inputs_of,
    is_encoded,
    producer,
)
from amdaie_flow.runtime.signature import DTYPES

_RESOURCE_HEADER_BYTES = 4
_NUMPY_TYPES = ("i8", "i16", "i32", "i64", "f16", "f32", "f64")
_TYPES = (*_NUMPY_TYPES, "i1", "bf16")
_MAX_CONSTANT_VALUES = 128
_PURE_DIALECTS = ("arith.", "math.", "tensor.", "linalg.", "flow.tensor.")


def stored_elements(tensor: ir.Value) -> np.ndarray | None:
    """Gives them flat, or None for what is no constant and for some very small ones."""
    if element_type(tensor) not in _TYPES or is_encoded(tensor) or (op := _holder(tensor)) is None:
        return None
    name = "value" if op.name == "arith.constant" else "initial_value"
    if name not in op.attributes:
        return None
    if (
        isinstance(op.attributes[name], ir.DenseElementsAttr)
        and element_type(tensor) in _NUMPY_TYPES
    ):
        return np.array(op.attributes[name]).ravel()
    # The bindings have no other way to a resource's bytes, or to those of bf16 and i1.
    text = op.clone(ip=False).operation.get_asm(print_generic_op_form=True)
    if (digits := re.search(r'(?:dense<|: )"0x([0-9A-F]+)"', text)) is None:
        return None
    content = np.frombuffer(bytes.fromhex(digits[1]), np.uint8)
    if "dense_resource" in text:
        content = content[_RESOURCE_HEADER_BYTES:]
    count, dtype = math.prod(tensor.type.shape), DTYPES[element_type(tensor)]
    if dtype == np.bool_ and content.size == -(-count // 8):
        content = np.unpackbits(content, count=count, bitorder="little")
    if content.size != count * dtype.itemsize:
        return None
    return content != 0 if dtype == np.bool_ else content.view(dtype)


def is_constant(tensor: ir.Value) -> bool:
    """Tells whether it depends on no argument and no state, so that every call has the same."""
    pending, seen = [tensor], {tensor}
    while pending and len(seen) < _MAX_CONSTANT_VALUES:
        if (op := producer(pending.pop())) is None:
            return False
        if op.name == "util.global.load":
            if _holder(op.result) is None:
                return False
        elif not op.name.startswith(_PURE_DIALECTS):
            return False
        pending += set(inputs_of(op)) - seen
        seen.update(pending)
    return not pending


def _holder(tensor: ir.Value) -> ir.Operation | None:
    """Gives the constant, or the immutable global, whose attribute is the tensor."""
    if (op := producer(tensor)) is None or op.name != "util.global.load":
        return op if op is not None and op.name == "arith.constant" else None
    module = op
    while module.name != "builtin.module":
        module = module.parent
    found = ir.SymbolTable(module)[op.attributes["global"].value].operation
    return None if "is_mutable" in found.attributes else found
