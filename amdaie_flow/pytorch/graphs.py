"""Prepares an ATen graph for IREE's importer."""

from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from amdaie_passes.errors import Error

aten = torch.ops.aten

_MATMULS = (
    *(aten.addmm, aten.bmm, aten.dot, aten.linear, aten.matmul, aten.mm, aten._int_mm),
    *(aten.convolution, aten._scaled_dot_product_flash_attention_for_cpu),
)
_CHECKS_OF_TRACING = (aten._assert_tensor_metadata.default,)


def respelled(module: GraphModule) -> GraphModule:
    graph = module.graph
    for node in list(graph.nodes):
        if node.target in _CHECKS_OF_TRACING:
            graph.erase_node(node)
        elif node.target is aten._scaled_dot_product_flash_attention_for_cpu.default:
            _restore_attention(node)
    graph.eliminate_dead_code()
    if (node := next(filter(_is_random, graph.nodes), None)) is not None:
        raise Error(
            f"{node.target} draws random numbers, which a compiled module cannot; "
            "call model.eval() if it is dropout, or pass the numbers in as an argument"
        )
    return module


def convert_output(graph: Graph, place: int, buffer: torch.Tensor) -> None:
    """`buffer.copy_(x)` is exported as just `x`, whose type and shape may differ."""
    end = graph.output_node()
    outputs = list(end.args[0])

    def apply(op: Any, *arguments: Any, **named: Any) -> None:
        with graph.inserting_before(end):
            node = graph.call_function(op, (outputs[place], *arguments), named)
        node.meta["val"] = op(outputs[place].meta["val"], *arguments, **named)
        outputs[place] = node

    if outputs[place].meta["val"].dtype is not buffer.dtype:
        apply(aten._to_copy.default, dtype=buffer.dtype)
    if outputs[place].meta["val"].shape != buffer.shape:
        apply(aten.expand.default, list(buffer.shape))
    end.args = (tuple(outputs),)


def _is_random(node: Node) -> bool:
    if node.target is aten.scaled_dot_product_attention.default:
        return bool(_named_arguments(node)["dropout_p"])
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _named_arguments(node: Node) -> dict[str, Any]:
    return dict(node.normalized_arguments(None, normalize_to_only_use_kwargs=True).kwargs)


def _restore_attention(node: Node) -> None:
    """Under `torch.compile`, PyTorch has already picked its own CPU kernel for attention."""
    if any(user.args[1] != 0 and user.users for user in node.users):
        return
    named = _named_arguments(node)
    operands = [named[name] for name in ("query", "key", "value")]
    heads = [each.meta["val"].shape[-3] for each in operands[:2]]
    with node.graph.inserting_before(node):
        attention = node.graph.call_function(
            aten.scaled_dot_product_attention.default,
            (*operands, named["attn_mask"], named["dropout_p"], named["is_causal"]),
            {"scale": named["scale"], "enable_gqa": bool(heads[0] != heads[1])},
        )
    attention.meta = node.meta | {"val": node.meta["val"][0]}
    attention.meta.pop("tensor_meta", None)
    for user in list(node.users):
        user.replace_all_uses_with(attention)
        node.graph.erase_node(user)
    node.graph.erase_node(node)


def has_matmuls(module: GraphModule) -> bool:
    """A graph without any, or a kernel of ours, is not worth a compile: PyTorch runs it as fast."""
    nodes = (node for each in module.modules() for node in each.graph.nodes)
    ops = [getattr(node.target, "overloadpacket", None) for node in nodes]
    return any(op in _MATMULS or str(op) == "amdaie.kernel" for op in ops)


def read_sizes_from_tensors(module: GraphModule) -> None:
    """A dynamic size comes as an argument of its own, which IREE cannot tie to its tensor."""
    inputs = module.graph.find_nodes(op="placeholder")
    tensors = [node for node in inputs if isinstance(node.meta["val"], torch.Tensor)]
    homes = {
        size.node.expr: (node, axis)
        for node in reversed(tensors)
        for axis, size in enumerate(node.meta["val"].shape)
        if isinstance(size, torch.SymInt)
    }
    for node in inputs:
        value = node.meta["val"]
        if isinstance(value, torch.SymInt) and value.node.expr in homes:
            with module.graph.inserting_after(inputs[-1]):
                size = module.graph.call_function(aten.sym_size.int, homes[value.node.expr])
            node.replace_all_uses_with(size, propagate_meta=True)
