"""Respells what exporters write for attention, where IREE's import would refuse it."""

import re

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import nested_ops

_TORCH_ATTENTION = "torch.aten.scaled_dot_product_attention"
_TORCH_AND = "torch.aten.bitwise_and.Tensor"
_TORCH_SHAPE = re.compile(r"(?<=^!torch\.vtensor<\[)[^\]]*")
_LEAST_RANK = 3


def respell_attention(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        if op.name == _TORCH_ATTENTION:
            _level_ranks(op)
        elif op.name == "torch.aten.__and__.Tensor":  # How two masks are joined.
            with building.before(op):
                _replace(op, building.make(_TORCH_AND, op.result.type, *op.operands))
        elif op.name == "stablehlo.dot_general" and "algorithm" in op.attributes:
            # It names the least precision that will do, and we keep that of the operands.
            del op.attributes["algorithm"]


def _level_ranks(op: ir.Operation) -> None:
    """PyTorch broadcasts a mask of queries by keys, and needs no batch. IREE wants one rank."""
    tensors = {place: x for place, x in enumerate(list(op.operands)[:4]) if _shape(x) is not None}
    if (result_shape := _shape(op.result)) is None:
        return
    rank = max(len(result_shape), _LEAST_RANK)
    with building.before(op):
        zero = building.make("torch.constant.int", "!torch.int", value=ir.Attribute.parse("0"))
        for place, tensor in tensors.items():
            while len(_shape(tensor) or ()) < rank:
                tensor = building.make("torch.aten.unsqueeze", _batched(tensor), tensor, zero)
            op.operands[place] = tensor
        if len(result_shape) < rank:
            batched = building.make(op.name, _batched(op.result), *op.operands)
            _replace(op, building.make("torch.aten.squeeze.dim", op.result.type, batched, zero))


def _replace(op: ir.Operation, result: ir.Value) -> None:
    op.result.replace_all_uses_with(result)
    op.erase()


def _shape(value: ir.Value) -> list[str] | None:
    found = _TORCH_SHAPE.search(str(value.type))
    return None if found is None else re.findall(r"[^,]+", found[0])


def _batched(tensor: ir.Value) -> str:
    """Its type, with a first dimension of size 1."""
    return _TORCH_SHAPE.sub(",".join(["1", *(_shape(tensor) or ())]), str(tensor.type))
