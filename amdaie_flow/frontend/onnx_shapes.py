"""Gives the values of an ONNX model their shapes. `onnx` is optional, so it is an argument."""

import copy
from collections.abc import Iterator
from typing import Any

_LARGEST_SHAPE_BYTES = 1024
"""A larger tensor is a weight, whose data no shape depends on."""


def infer_shapes(onnx: Any, model: Any) -> None:
    """ONNX forgets all sizes at a slice with run-time bounds, and IREE broadcasts only a known 1.

    So inference runs again whenever the sizes that a slice keeps tell something new.
    """
    outline, restored = _without_weights(onnx, model), set[tuple[str, int]]()
    originals = _stand_in_for_packed_matmuls(onnx, outline.graph)
    while True:
        outline = onnx.shape_inference.infer_shapes(outline, data_prop=True)
        if not (found := set(_restore_unsliced_sizes(onnx, outline.graph)) - restored):
            break
        restored |= found
    for place, node in originals.items():
        outline.graph.node[place].CopyFrom(node)
    for field in ("node", "output", "value_info"):  # Nodes hold the shapes of their subgraphs.
        model.graph.ClearField(field)
        getattr(model.graph, field).extend(getattr(outline.graph, field))


def _without_weights(onnx: Any, model: Any) -> Any:
    """Each run of inference copies the model."""
    outline = onnx.ModelProto()
    outline.CopyFrom(model)
    for tensor in outline.graph.initializer:
        if tensor.ByteSize() > _LARGEST_SHAPE_BYTES:
            tensor.ClearField("raw_data")
    return outline


def _stand_in_for_packed_matmuls(onnx: Any, graph: Any) -> dict[int, Any]:
    """ONNX does not know `MatMulNBits`, so a `MatMul` stands in. This gives the nodes replaced."""
    originals = {}
    for place, node in enumerate(graph.node):
        if (node.domain, node.op_type) == ("com.microsoft", "MatMulNBits"):
            originals[place] = copy.deepcopy(node)
            sizes, name = (
                {each.name: each.i for each in node.attribute},
                f"{node.output[0]} weights",
            )
            shape = sizes["K"], sizes["N"]
            graph.input.append(
                onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            )
            node.CopyFrom(onnx.helper.make_node("MatMul", [node.input[0], name], node.output))
    return originals


def _restore_unsliced_sizes(onnx: Any, graph: Any) -> Iterator[tuple[str, int]]:
    """Yields each value and axis that got its size."""
    values = (*graph.input, *graph.value_info, *graph.output)
    shapes = {value.name: value.type.tensor_type.shape.dim for value in values}
    stored = {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: attribute.t
        for node in graph.node
        for attribute in node.attribute
        if node.op_type == "Constant" and attribute.name == "value"
    }
    for node in graph.node:
        if node.op_type != "Slice" or len(node.input) < 4 or node.input[3] not in stored:
            continue
        source, result, sliced = node.input[0], node.output[0], stored[node.input[3]]
        if onnx.external_data_helper.uses_external_data(sliced):
            continue
        sizes = [each.dim_value for each in shapes.get(source, ())]
        sizes = stored[source].dims if source in stored else sizes
        axes = set(onnx.numpy_helper.to_array(sliced).flat)
        for axis, (size, kept) in enumerate(zip(sizes, shapes.get(result, ()), strict=False)):
            if size and not kept.dim_value and axes.isdisjoint({axis, axis - len(sizes)}):
                kept.dim_value = size
                yield result, axis
