"""Reads and writes the small constants of an ONNX model, such as scales and zero points."""

import math
import re

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor, create
from amdaie_flow.frontend.diagnostics import OpError, user_name
from amdaie_flow.frontend.reading.structured import nested_ops, producer

_HOLDERS = {"onnx.Constant": "torch.onnx.value", "torch.vtensor.literal": "value"}
_DTYPES = {"si8": "i1", "ui8": "u1", "si16": "i2", "si32": "i4", "f16": "f2", "f32": "f4"}
_MAX_ELEMENTS = 1 << 18
_BLOB = re.compile(r'"0x[0-9A-F]{8}([0-9A-F]*)"')
"""A blob's text starts with its alignment."""


def is_stored(tensor: Tensor) -> bool:
    """Tells whether it is a constant of any size, or one transposed."""
    op = producer(tensor.value)
    while op is not None and op.name == "torch.aten.permute":
        op = producer(op.operands[0])
    return op is not None and user_name(op) in _HOLDERS


def elements_of(tensor: Tensor) -> np.ndarray | None:
    """Gives None unless the tensor is a small constant."""
    op, shape = producer(tensor.value), [size for size in tensor.shape if size is not None]
    if op is None or (key := _HOLDERS.get(user_name(op), "")) not in op.attributes:
        return None
    if tensor.dtype not in _DTYPES or len(shape) < tensor.rank or math.prod(shape) > _MAX_ELEMENTS:
        return None
    if isinstance(op.attributes[key], ir.DenseElementsAttr):
        elements = np.array(op.attributes[key], _DTYPES[tensor.dtype])
    elif (blob := _blob_of(op)) is not None:
        elements = np.frombuffer(blob, _DTYPES[tensor.dtype])
    else:
        return None
    return elements.reshape(shape) if elements.size == math.prod(shape) else None


def unpack_nibbles(module: ir.Operation) -> None:
    """ONNX stores two 4-bit elements in a byte. IREE would read a byte for each, past the end."""
    for op in nested_ops(module):
        tensor = Tensor.of(op.result) if user_name(op) == "onnx.Constant" else None
        if tensor is None or tensor.dtype not in ("si4", "ui4") or (blob := _blob_of(op)) is None:
            continue
        shape = [size or 0 for size in tensor.shape]
        if len(packed := np.frombuffer(blob, np.uint8)) != -(-math.prod(shape) // 2):
            raise OpError(op, f"a 4-bit constant of shape {shape} has {len(packed)} bytes")
        nibbles = np.stack([packed & 15, packed >> 4], -1).ravel()[: math.prod(shape)]
        op.attributes[_HOLDERS["onnx.Constant"]] = ir.DenseElementsAttr.get(
            nibbles, type=ir.Type.parse(tensor.dtype), shape=shape
        )


def _blob_of(op: ir.Operation) -> bytes | None:
    """The bindings have no other way to a resource's bytes."""
    clone = op.clone(ip=False).operation
    text = clone.get_asm(print_generic_op_form=True)
    clone.erase()
    blob = _BLOB.search(text) if "dense_resource" in text else None
    return bytes.fromhex(blob[1]) if blob else None


def literal(elements: np.ndarray) -> Tensor:
    """Equal elements become one, which the cores need not load."""
    dtype = next(name for name, each in _DTYPES.items() if elements.dtype == each)
    if elements.size and (elements == elements.flat[0]).all():
        elements = elements.ravel()[:1].reshape(())
    value = ir.DenseElementsAttr.get(elements.copy(), type=ir.Type.parse(dtype))
    return create("torch.vtensor.literal", elements.shape, dtype, value=value)
