"""Applies rules to the ops that they are named for.

A rule's annotations are part of its condition. Its parameters take the op's operands in order,
and an ONNX op's attributes by name; `int` or `list` asks for a constant. A parameter `result` takes
the op's first result. An op stays as it is if it does not fit them, or if the rule returns None.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.tensor import InvalidOp, Tensor, shown
from amdaie_flow.frontend.diagnostics import OpError, user_name
from amdaie_flow.frontend.partition.building import before, make
from amdaie_flow.frontend.reading.structured import nested_ops, producer

Rule = Callable[..., Tensor | tuple[Tensor, ...] | None]

_ONNX_ATTRIBUTE = "torch.onnx."
_CONSTANTS = tuple(f"torch.constant.{kind}" for kind in ("int", "float", "bool", "str"))
_DIALECTS = ("arith", "linalg", "math", "tensor", "torch_c")


def apply_rules(module: ir.Operation, rules: Mapping[str, Rule]) -> None:
    for op in [op for op in nested_ops(module) if user_name(op) in rules]:
        for dialect in _DIALECTS:
            module.context.get_dialect_descriptor(dialect)  # This loads it.
        try:
            with before(op):
                if (results := called(rules[user_name(op)], op)) is not None:
                    _replace(op, results if isinstance(results, tuple) else (results,))
        except InvalidOp as error:
            raise OpError(op, f"cannot import '{user_name(op)}': {error}") from None


def called(function: Callable[..., Any], op: ir.Operation) -> Any:
    """Calls the function on the op's operands. It gives None if they do not fit."""
    signature = _signature(function)
    keywords = {
        name.removeprefix(_ONNX_ATTRIBUTE): _attribute(op.attributes[name])
        for name in op.attributes
        if name.startswith(_ONNX_ATTRIBUTE)
    }
    if "result" in signature.parameters and len(op.results):
        keywords["result"] = decoded(op.results[0])
    try:
        bound = signature.bind(*map(decoded, op.operands), **keywords)
    except TypeError:
        return None
    parameters = signature.parameters
    if all(_fits(each, parameters[name].annotation) for name, each in bound.arguments.items()):
        return function(*bound.args, **bound.kwargs)
    return None


def decoded(value: ir.Value) -> object:
    """Gives a tensor, a constant or a list of such, or else the value itself."""
    op = producer(value)
    if op is not None and op.name in _CONSTANTS:
        return op.attributes["value"].value
    if op is not None and op.name == "torch.prim.ListConstruct":
        return list(map(decoded, op.operands))
    return None if str(value.type) == "!torch.none" else Tensor.of(value) or value


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, eval_str=True)


def _attribute(attribute: ir.Attribute) -> object:
    if isinstance(attribute, ir.ArrayAttr):
        return list(map(_attribute, attribute))
    return getattr(attribute, "value", attribute)


def _fits(argument: object, annotation: Any) -> bool:
    if isinstance(annotation, UnionType):
        return any(_fits(argument, each) for each in get_args(annotation))
    if get_origin(annotation) is list:
        (kind,) = get_args(annotation)
        return isinstance(argument, list) and all(_fits(each, kind) for each in argument)
    return isinstance(argument, int | float if annotation is float else annotation)


def _replace(op: ir.Operation, tensors: tuple[Tensor, ...]) -> None:
    for result, tensor in zip(op.results, tensors, strict=True):
        if (declared := Tensor.of(result)) is not None:
            pairs = zip(declared.shape, tensor.shape, strict=False)
            if declared.rank != tensor.rank or any(len(set(x) - {None}) > 1 for x in pairs):
                shapes = f"{shown(tensor.shape)}, not {shown(declared.shape)}"
                raise InvalidOp(f"its operands give a result of shape {shapes}")
            tensor = tensor.to(declared.dtype)
        value = tensor.value
        if value.type != result.type:
            value = make("torch.tensor_static_info_cast", result.type, value)
        result.replace_all_uses_with(value)
    op.erase()
