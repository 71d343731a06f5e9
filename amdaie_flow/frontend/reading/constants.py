"""The elements of a tensor that the module stores."""

import re

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import element_type, producer, shape_of
from amdaie_flow.runtime.signature import DTYPES

_RESOURCE_HEADER_BYTES = 4
_TYPES = ("i1", "i8", "i16", "i32", "i64", "bf16", "f16", "f32", "f64")


def stored_elements(tensor: ir.Value) -> np.ndarray | None:
    """In one dimension. None unless it is a constant large enough to be kept as bytes."""
    op = producer(tensor)
    if op is None or op.name != "arith.constant" or element_type(tensor) not in _TYPES:
        return None
    # The bindings have no other way to a resource's bytes, or to those of bf16 and i1.
    text = op.clone(ip=False).operation.get_asm()
    if (digits := re.search(r'"0x([0-9A-F]+)"', text)) is None:
        return None
    content = np.frombuffer(bytes.fromhex(digits[1]), np.uint8)
    if "dense_resource" in text:
        content = content[_RESOURCE_HEADER_BYTES:]
    count, dtype = int(np.prod(shape_of(tensor))), DTYPES[element_type(tensor)]  # type: ignore[arg-type]
    if dtype == np.bool_ and content.size == -(-count // 8):
        content = np.unpackbits(content, count=count, bitorder="little")
    if content.size != count * dtype.itemsize:
        return None
    return content != 0 if dtype == np.bool_ else content.view(dtype)
