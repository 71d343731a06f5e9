"""Reads and writes the small constants of an ONNX model, such as scales and zero points."""

import math
import re

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor, create
from amdaie_flow.frontend.diagnostics import user_name
from amdaie_flow.frontend.reading.structured import producer

_HOLDERS = {"onnx.Constant": "torch.onnx.value", "torch.vtensor.literal": "value"}
_DTYPES = {"si8": "i1", "ui8": "u1", "si16": "i2", "si32": "i4", "f16": "f2", "f32": "f4"}
_MAX_ELEMENTS = 1 << 18
_BLOB = re.compile(r'"0x[0-9A-F]{8}([0-9A-F]*)"')
"""A blob's text starts with its alignment."""


def elements_of(tensor: Tensor) -> np.ndarray | None:
    """Gives None unless the tensor is a small constant."""
    op, shape = producer(tensor.value), [size for size in tensor.shape if size is not None]
    if op is None or (key := _HOLDERS.get(user_name(op), "")) not in op.attributes:
        return None
    if tensor.dtype not in _DTYPES or len(shape) < tensor.rank or math.prod(shape) > _MAX_ELEMENTS:
        return None
    if isinstance(op.attributes[key], ir.DenseElementsAttr):
        elements = np.array(op.attributes[key], _DTYPES[tensor.dtype])
    elif blob := _BLOB.search(op.clone(ip=False).operation.get_asm(print_generic_op_form=True)):
        elements = np.frombuffer(bytes.fromhex(blob[1]), _DTYPES[tensor.dtype])
    else:
        return None
    return elements.reshape(shape) if elements.size == math.prod(shape) else None


def literal(elements: np.ndarray) -> Tensor:
    """Equal elements become one, which the cores need not load."""
    dtype = next(name for name, each in _DTYPES.items() if elements.dtype == each)
    if elements.size and (elements == elements.flat[0]).all():
        elements = elements.ravel()[:1].reshape(())
    value = ir.DenseElementsAttr.get(elements.copy(), type=ir.Type.parse(dtype))
    return create("torch.vtensor.literal", elements.shape, dtype, value=value)
