"""Respells the StableHLO ops that IREE's import refuses or gets wrong."""

import re
from functools import reduce

from iree.compiler import ir

from amdaie_flow.frontend.partition.building import before, make, tensor_type
from amdaie_flow.frontend.reading.structured import element_type, nested_ops, ops_in, shape_of

_LARGEST_INDEX = 2**31 - 1


def respell_stablehlo(module: ir.Operation) -> None:
    for op in [op for op in nested_ops(module) if op.name.startswith("stablehlo.")]:
        with before(op):
            match op.name:
                case "stablehlo.dot_general" if "algorithm" in op.attributes:
                    _drop_algorithm(op)
                case "stablehlo.gather" if element_type(op.operands[1]).startswith("ui"):
                    op.operands[1] = _saturated(op.operands[1])
                case "stablehlo.scatter" if len(op.results) == 1:
                    op.operands[1] = _saturated(op.operands[1])
                    _as_slice_update(op)


def _drop_algorithm(op: ir.Operation) -> None:
    """It names the least precision that will do, which any dot has unless that is f64."""
    if "f64" not in str(op.attributes["algorithm"]) or element_type(op.result) == "f64":
        del op.attributes["algorithm"]


def _saturated(indices: ir.Value) -> ir.Value:
    """IREE reads indices as signed, and truncates a scatter's to 32 bits."""
    type_name = element_type(indices)
    if type_name in ("i64", "ui32", "ui64"):
        low, high = (_scalar(x, type_name) for x in (-(type_name == "i64"), _LARGEST_INDEX))
        indices = make("stablehlo.clamp", indices.type, low, indices, high)
    if type_name == "i32":
        return indices
    return make("stablehlo.convert", tensor_type(shape_of(indices), "i32"), indices)


def _as_slice_update(op: ir.Operation) -> None:
    """IREE clamps the start of a lone overwriting window, such as JAX's `x.at[i].set(y)`.

    It becomes an update of a slice, which needs no transposes. If the window does not fit, it is
    given the values that lie where it is moved to.
    """
    target, indices, updates = op.operands
    body, numbers = op.regions[0].blocks[0], str(op.attributes["scatter_dimension_numbers"])
    axes, inserted, window_axes = (
        [int(x) for found in re.findall(rf"{name} = \[(.*?)\]", numbers) for x in found.split(",")]
        for name in ("scatter_dims_to_operand_dims", "inserted_window_dims", "update_window_dims")
    )
    shape = shape_of(updates)
    is_lone = all(size == 1 for axis, size in enumerate(shape) if axis not in window_axes)
    overwrites = list(ops_in(body)[-1].operands) == [body.arguments[1]]
    if not (axes and is_lone and overwrites) or None in shape or "batching" in numbers:
        return
    sizes = (shape[axis] or 0 for axis in window_axes)
    window = [1 if axis in inserted else next(sizes) for axis in range(target.type.rank)]
    column = make("stablehlo.reshape", f"tensor<{len(axes)}xi32>", indices)
    starts = {axis: _element(column, place) for place, axis in enumerate(axes)}
    corner = [starts[axis] if axis in starts else _scalar(0) for axis in range(len(window))]
    part, slice_sizes = tensor_type(window, element_type(target)), ir.DenseI64ArrayAttr.get(window)
    old = make("stablehlo.dynamic_slice", part, target, *corner, slice_sizes=slice_sizes)
    fits = reduce(
        lambda left, right: make("stablehlo.and", left.type, left, right),
        [_fits(target, axis, start, window[axis]) for axis, start in starts.items()],
    )
    new = make("stablehlo.select", part, fits, make("stablehlo.reshape", part, updates), old)
    op.result.replace_all_uses_with(
        make("stablehlo.dynamic_update_slice", target.type, target, new, *corner)
    )
    op.erase()


def _fits(target: ir.Value, axis: int, start: ir.Value, length: int) -> ir.Value:
    dimension = ir.Attribute.parse(f"{axis} : i64")
    size = make("stablehlo.get_dimension_size", start.type, target, dimension=dimension)
    last = make("stablehlo.subtract", start.type, size, _scalar(length))
    moved = make("stablehlo.clamp", start.type, _scalar(0), start, last)
    equal = ir.Attribute.parse("#stablehlo<comparison_direction EQ>")
    return make("stablehlo.compare", "tensor<i1>", start, moved, comparison_direction=equal)


def _element(vector: ir.Value, place: int) -> ir.Value:
    bounds = {"start_indices": place, "limit_indices": place + 1, "strides": 1}
    attributes = {name: ir.DenseI64ArrayAttr.get([each]) for name, each in bounds.items()}
    part = make("stablehlo.slice", "tensor<1xi32>", vector, **attributes)
    return make("stablehlo.reshape", "tensor<i32>", part)


def _scalar(number: int, type_name: str = "i32") -> ir.Value:
    value = ir.Attribute.parse(f"dense<{number}> : tensor<{type_name}>")
    return make("stablehlo.constant", value.type, value=value)
