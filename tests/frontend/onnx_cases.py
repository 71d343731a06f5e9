"""Builds one ONNX model of many small cases, which then share a compile."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSETS = {"": 21, "com.microsoft": 1}


@dataclass
class Fed:
    """An array that arrives at run time. Any other array is a constant of the model."""

    array: np.ndarray
    dynamic: tuple[int, ...] = ()


class Node:
    def __init__(self, op, *inputs, **attributes):
        self.op, self.inputs, self.attributes = op, inputs, attributes

    def __repr__(self):
        arrays = [each.array if isinstance(each, Fed) else each for each in self.inputs]
        shown = [f"{x.dtype}{x.shape}" if isinstance(x, np.ndarray) else x for x in arrays]
        return f"{self.op}{shown}{self.attributes}"


@dataclass
class Output:
    """One result of a node that has three."""

    node: Node
    place: int


def reference(node):
    """ONNX's own evaluator gives the result."""
    model, inputs = build([node], [None])
    feeds = dict(zip((each.name for each in model.graph.input), inputs, strict=True))
    return np.asarray(ReferenceEvaluator(model).run(None, feeds)[0])


def build(cases, results):
    """Gives the model and its inputs. `results` have the outputs' types."""
    nodes, arguments, constants, inputs = [], [], [], []

    triples = {}

    def name_of(value):
        if value is None:
            return ""
        if isinstance(value, Output):
            if value.node not in triples:
                triples[value.node] = name_of(value.node)
                nodes[-1].output.extend(f"{triples[value.node]}_{place}" for place in (1, 2))
            return triples[value.node] + f"_{value.place}" * bool(value.place)
        operands = list(map(name_of, value.inputs)) if isinstance(value, Node) else []
        name = f"v{len(nodes) + len(arguments) + len(constants)}"
        if isinstance(value, Node):
            domain = "com.microsoft" if value.op == "MatMulNBits" else None
            nodes.append(
                helper.make_node(value.op, operands, [name], domain=domain, **value.attributes)
            )
        elif isinstance(value, Fed):
            inputs.append(np.asarray(value.array))
            arguments.append(_declared(name, inputs[-1], value.dynamic))
        else:
            constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    outputs = [_declared(name_of(case), y) for case, y in zip(cases, results, strict=True)]
    graph = helper.make_graph(nodes, "main", arguments, outputs, constants)
    opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def saved(folder, cases, results):
    model, inputs = build(cases, results)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")  # The import has to infer it.
    onnx.save(model, path := folder / "model.onnx")
    return path, inputs


def _declared(name, array, dynamic=()):
    if array is None:
        return helper.make_empty_tensor_value_info(name)
    shape = [f"{name}_{axis}" if axis in dynamic else size for axis, size in enumerate(array.shape)]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
