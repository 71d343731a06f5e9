"""Turns functional FX graphs into one MLIR module, in which weights and state are globals."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import iree.runtime
import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter

from amdaie_flow.frontend.diagnostics import shorten
from amdaie_flow.frontend.signatures import INTERFACE, shaped_type
from amdaie_flow.frontend.source import Source
from amdaie_flow.pytorch.tensors import bytes_of, to_numpy
from amdaie_passes.errors import Error

_SCOPE = "pytorch"


@dataclass(frozen=True)
class Function:
    graph: torch.fx.GraphModule
    """It is in ATen ops, takes and returns flat values, and mutates nothing."""
    loads: Mapping[int, str]
    """These inputs of the graph come from the globals of these names."""
    stores: Mapping[int, str] = field(default_factory=dict)
    """These outputs of the graph go to the globals of these names."""
    interface: Mapping[str, Any] = field(default_factory=dict)
    """These fields of its `Signature` cannot be read from its types."""


def import_functions(
    name: str, functions: Mapping[str, Function], known: Mapping[str, torch.Tensor]
) -> Source:
    """The module holds the values of the globals in `known`. An archive will hold the others."""
    importer = FxImporter()
    state = {each for function in functions.values() for each in function.stores.values()}
    with importer.module.context, ir.Location.unknown():
        globals_ = _Globals(importer.module, known, state)
        for symbol, function in functions.items():
            try:
                op = importer.import_graph_module(function.graph, func_name=symbol)
            except Exception as error:  # The importer has no exception of its own.
                cause = shorten(str(error))
                raise Error(f"{name}: error: IREE cannot import this graph: {cause}") from error
            globals_.bind(op, function)
    bytecode = io.BytesIO()
    importer.module_op.write_bytecode(bytecode)
    return Source(name, "bytecode", bytecode.getvalue())


def write_archive(weights: Mapping[str, torch.Tensor], folder: Path) -> tuple[str, ...]:
    """Gives the archive as `parameters` names it."""
    if not weights:
        return ()
    index, path = iree.runtime.ParameterIndex(), folder / "weights.irpa"
    for key, weight in weights.items():
        index.add_buffer(key, bytes_of(weight))
    index.create_archive_file(str(path))
    return (f"{_SCOPE}={path}",)


class _Globals:
    def __init__(
        self, module: ir.Module, known: Mapping[str, torch.Tensor], state: set[str]
    ) -> None:
        self._module, self._known, self._state = module, known, state
        self._declared: set[str] = set()

    def bind(self, op: ir.OpView, function: Function) -> None:
        """Replace arguments by loads, and results by stores."""
        block = op.regions[0].blocks[0]
        for place, name in sorted(function.loads.items(), reverse=True):
            argument = block.arguments[place]
            if list(argument.uses) or name in self._state:
                with ir.InsertionPoint.at_block_begin(block):
                    argument.replace_all_uses_with(self._load(name, argument))
            block.erase_argument(place)
        end = list(block.operations)[-1]
        results = [each for place, each in enumerate(end.operands) if place not in function.stores]
        with ir.InsertionPoint(end):
            for place, name in function.stores.items():
                value = end.operands[place]
                tensor = _create("torch_c.to_builtin_tensor", [value], _builtin_type(value))
                ir.Operation.create("util.global.store", [], [tensor], _reference(name))
            ir.Operation.create("func.return", [], results)
        end.erase()
        kind = ir.FunctionType.get(block.arguments.types, [each.type for each in results])
        op.attributes["function_type"] = ir.TypeAttr.get(kind)
        op.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get()
        op.attributes[INTERFACE] = ir.StringAttr.get(json.dumps(function.interface))

    def _load(self, name: str, argument: ir.Value) -> ir.Value:
        if name in self._known and name not in self._state:
            # The recognisers can see into a constant, such as a scale or a causal mask.
            value = {"value": _literal(self._known[name], _signed_type(argument))}
            return ir.Operation.create("torch.vtensor.literal", [argument.type], [], value).result
        kind = _builtin_type(argument)
        if name not in self._declared:
            self._declared.add(name)
            self._declare(name, kind)
        tensor = ir.Operation.create("util.global.load", [kind], [], _reference(name)).result
        return _create("torch_c.from_builtin_tensor", [tensor], argument.type)

    def _declare(self, name: str, kind: ir.RankedTensorType) -> None:
        key = ir.StringAttr.get(name)
        attributes = {
            "sym_name": key,
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(kind),
            "initial_value": _literal(self._known[name], kind)
            if name in self._known
            else ir.Attribute.parse(f'#flow.parameter.named<"{_SCOPE}"::{key}> : {kind}'),
        } | ({"is_mutable": ir.UnitAttr.get()} if name in self._state else {})
        start = ir.InsertionPoint.at_block_begin(self._module.body)
        ir.Operation.create("util.global", attributes=attributes, ip=start)


def _signed_type(value: ir.Value) -> ir.RankedTensorType:
    shape, element = shaped_type(str(value.type)) or ((), "")
    return ir.RankedTensorType.get(shape, ir.Type.parse(element))


def _builtin_type(value: ir.Value) -> ir.RankedTensorType:
    """Its integers have no sign."""
    return ir.Type.parse(re.sub("[su]i", "i", str(_signed_type(value))))


def _literal(tensor: torch.Tensor, kind: ir.RankedTensorType) -> ir.Attribute:
    content = bytes_of(tensor)
    if not content.size:
        return ir.Attribute.parse(f"dense<> : {kind}")
    # One element is a splat, which keeps an empty cache out of the module.
    content = content if content.any() else content[: tensor.element_size()]
    if tensor.dtype is torch.bool:
        return ir.DenseElementsAttr.get(to_numpy(tensor.contiguous()))
    return ir.Attribute.parse(f'dense<"0x{content.tobytes().hex()}"> : {kind}')


def _create(name: str, operands: Sequence[ir.Value], result: ir.Type) -> ir.Value:
    return ir.Operation.create(name, [result], operands).result


def _reference(name: str) -> dict[str, ir.Attribute]:
    return {"global": ir.FlatSymbolRefAttr.get(name)}
