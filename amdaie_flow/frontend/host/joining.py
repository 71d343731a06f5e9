"""Leaves the concatenation of weights to the runtime, which packs them from their parts.

    %w = tensor.concat %wq, %wk       ->    %w = util.call @__amdaie_join_0(%wq, %wk)

IREE would compute it once for each function that uses it, and keep every copy. The function still
concatenates, for the runtimes that call it.
"""

from collections.abc import Hashable, Sequence
from math import prod

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import sizes_of
from amdaie_flow.frontend.reading.structured import element_type, host_ops, ops_in, producer, users
from amdaie_flow.runtime.signature import DTYPES

_PREFIX = "__amdaie_join_"
_ROWS = "amdaie.rows"
"""The parts lie side by side, as matrices of this many rows."""
_RESHAPES = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape")


def outline_joins(module: ir.Operation) -> None:
    functions: dict[Hashable, str] = {}
    symbols = ir.SymbolTable(module)
    for concat in (op for op in host_ops(module) if op.name == "tensor.concat"):
        parts = list(map(_unshaped, concat.operands))
        if not all(_is_stored(part, symbols) for part in parts) or not _is_only_exported(
            concat.result
        ):
            continue
        types = (each.type for each in (*parts, *concat.operands))
        if (key := (concat.attributes["dim"].value, *types)) not in functions:
            functions[key] = f"{_PREFIX}{len(functions)}"
            _define(module, functions[key], concat, parts)
        rows = prod(concat.result.type.shape[: concat.attributes["dim"].value])
        attributes = {
            "callee": ir.FlatSymbolRefAttr.get(functions[key]),
            _ROWS: building.integer(rows),
        }
        with building.before(concat):
            joined = building.make("util.call", concat.result.type, *parts, **attributes)
        concat.result.replace_all_uses_with(joined)
        concat.erase()


def is_join(op: ir.Operation) -> bool:
    """Tells whether it is one of the functions, or a call of one."""
    key = {"util.func": "sym_name", "util.call": "callee"}.get(op.name)
    return key is not None and str(op.attributes[key].value).startswith(_PREFIX)


def rows_of(call: ir.Operation) -> int:
    return int(call.attributes[_ROWS].value)


def hide_joins(module: ir.Operation) -> None:
    """They were public so that IREE would leave their arguments alone."""
    for function in filter(is_join, ops_in(module.regions[0].blocks[0])):
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")


def _define(
    module: ir.Operation, name: str, concat: ir.Operation, parts: Sequence[ir.Value]
) -> None:
    types = [part.type for part in parts]
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [concat.result.type])),
        "inlining_policy": ir.Attribute.parse("#util.inline.never"),
    }
    with ir.InsertionPoint(module.regions[0].blocks[0]), concat.location:
        function = ir.Operation.create("util.func", attributes=attributes, regions=1)
        body = function.regions[0].blocks.append(*types)
        with ir.InsertionPoint(body):
            shaped = map(building.reshaped, body.arguments, map(sizes_of, concat.operands))
            dimension = concat.attributes["dim"]
            joined = building.make(concat.name, concat.result.type, *shaped, dim=dimension)
            ir.Operation.create("util.return", operands=[joined])


def _is_stored(tensor: ir.Value, symbols: ir.SymbolTable) -> bool:
    """Tells whether the module or an archive holds each of its elements, in whole bytes."""
    if (op := producer(tensor)) is None or element_type(tensor) not in DTYPES.keys() - {"i1"}:
        return False
    if op.name == "util.global.load":
        op = symbols[op.attributes["global"].value].operation
    key = {"arith.constant": "value", "util.global": "initial_value"}.get(op.name)
    if key is None or key not in op.attributes or "is_mutable" in op.attributes:
        return False
    if element_type(tensor).startswith("complex"):  # The bindings cannot read such an attribute.
        return False
    return not (isinstance(value := op.attributes[key], ir.DenseElementsAttr) and value.is_splat)


def _unshaped(tensor: ir.Value) -> ir.Value:
    while (op := producer(tensor)) is not None and op.name in _RESHAPES:
        tensor = op.operands[0]
    return tensor


def _is_only_exported(tensor: ir.Value) -> bool:
    return all(
        op.name == "hal.tensor.export" or (op.name in _RESHAPES and _is_only_exported(op.result))
        for op in users(tensor)
    )
