"""Respells what exporters write, where IREE's import would refuse it or get it wrong."""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_ops import (
    integer,
    integer_in,
    name_of,
    reshaped_type,
    shape_of,
)
from amdaie_flow.frontend.partition.building import before, make
from amdaie_flow.frontend.reading.structured import nested_ops

_LEAST_RANK = 3
_TO_THE_END = 2**63 - 1


def respell_ops(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        match name_of(op):
            case "torch.aten.scaled_dot_product_attention":
                _level_ranks(op)
            case "torch.aten.__and__.Tensor":  # How two masks are joined.
                with before(op):
                    _replace(
                        op, make("torch.aten.bitwise_and.Tensor", op.result.type, *op.operands)
                    )
            case "torch.aten.diff":  # How Hugging Face's decoders find where sequences start.
                _subtract_neighbours(op)
            case (
                "torch.aten.view"
                | "torch.aten._unsafe_view"
                | "torch.aten.reshape"
                | "onnx.Reshape"
            ):
                _reshape_through_flat(op)
            case "stablehlo.dot_general" if "algorithm" in op.attributes:
                # It names the least precision that will do, and we keep that of the operands.
                del op.attributes["algorithm"]


def _level_ranks(op: ir.Operation) -> None:
    """PyTorch broadcasts a mask of queries by keys, and needs no batch. IREE wants one rank."""
    tensors = {place: x for place, x in enumerate(list(op.operands)[:4]) if shape_of(x) is not None}
    if (result_shape := shape_of(op.result)) is None:
        return
    rank = max(len(result_shape), _LEAST_RANK)
    with before(op):
        zero = integer(0)
        for place, tensor in tensors.items():
            while len(shape_of(tensor) or ()) < rank:
                tensor = make("torch.aten.unsqueeze", _batched(tensor), tensor, zero)
            op.operands[place] = tensor
        if len(result_shape) < rank:
            batched = make(op.name, _batched(op.result), *op.operands)
            _replace(op, make("torch.aten.squeeze.dim", op.result.type, batched, zero))


def _subtract_neighbours(op: ir.Operation) -> None:
    """Only a first difference, of parts that have the result's element type."""
    if len(op.operands) != 5 or len(op.results) != 1 or not (shape := shape_of(op.result)):
        return
    tensor, order, dimension, first, last = op.operands
    parts = [each for each in (first, tensor, last) if shape_of(each) is not None]
    axis, types = integer_in(dimension), {reshaped_type(x, ()) for x in (*parts, op.result)}
    if integer_in(order) != 1 or axis not in range(-len(shape), len(shape)) or len(types) > 1:
        return
    assert axis is not None
    shape[axis] = None if (size := shape[axis]) is None else size + 1
    with before(op):
        listed = make("torch.prim.ListConstruct", "!torch.list<vtensor>", *parts)
        whole = make("torch.aten.cat", reshaped_type(op.result, shape), listed, dimension)
        later, earlier = (
            make("torch.aten.slice.Tensor", op.result.type, whole, dimension, *map(integer, span))
            for span in ((1, _TO_THE_END, 1), (0, -1, 1))
        )
        if types == {"!torch.vtensor<[],i1>"}:
            _replace(op, make("torch.aten.logical_xor", op.result.type, later, earlier))
        else:
            _replace(op, make("torch.aten.sub.Tensor", op.result.type, later, earlier, integer(1)))


def _reshape_through_flat(op: ir.Operation) -> None:
    """Where several dynamic sizes become one, IREE may take all but the first of them to be 1."""
    if not op.operands or len(op.results) != 1:
        return
    tensor, shape = op.operands[0], shape_of(op.result) or []
    if (shape_of(tensor) or []).count(None) < 2 or shape.count(None) != 1 or 0 in shape:
        return
    with before(op):
        flat_type, zero = reshaped_type(tensor, [None]), integer(0)
        flat = make("torch.aten.flatten.using_ints", flat_type, tensor, zero, integer(-1))
        sizes = [integer(-1 if size is None else size) for size in shape]
        listed = make("torch.prim.ListConstruct", "!torch.list<int>", *sizes)
        whole = make("torch.aten.unflatten.int", op.result.type, flat, zero, listed)
        _replace(op, whole if len(shape) > 1 else flat)


def _replace(op: ir.Operation, result: ir.Value) -> None:
    op.result.replace_all_uses_with(result)
    op.erase()


def _batched(tensor: ir.Value) -> str:
    """Its type, with a first dimension of size 1."""
    return reshaped_type(tensor, [1, *(shape_of(tensor) or ())])
