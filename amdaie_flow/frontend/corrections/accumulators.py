"""Gives every bf16 and f16 reduction, scan and scatter on the CPU an f32 accumulator.

IREE rounds after each term, so a bf16 sum of ones stops at 256. Here the result is rounded once:

    %y = linalg.reduce %x into %start : bf16

    %wide = linalg.reduce %x into extf(%start) : f32
    %y = truncf(%wide)

This applies where the body does arithmetic on the value that it carries. A maximum or an
overwriting scatter loses nothing in its own type, and is left alone.
"""

from collections.abc import Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    is_tensor,
    nested_ops,
    ops_in,
    producer,
    shape_of,
)

_NARROW_FLOATS = ("bf16", "f16")

_ROUNDING = {"math.fma", *(f"arith.{name}f" for name in ("add", "sub", "mul", "div"))}
_ANY_FLOAT = {
    *_ROUNDING,
    *(f"arith.{name}f" for name in ("neg", "cmp", "maximum", "minimum", "maxnum", "minnum")),
    *(f"math.{name}" for name in ("absf", "exp", "log", "log1p", "sqrt")),
    "arith.select",
}
"""These ops mean the same in any float type."""


def accumulate_in_f32(module: ir.Operation) -> None:
    for op in list(filter(_has_narrow_result, nested_ops(module))):
        places = _carried_operands(op)
        carried = [
            (place, op.regions[0].blocks[0].arguments[argument])
            for place, argument in places
            if element_type(op.operands[place]) in _NARROW_FLOATS
        ]
        arguments = [argument for _, argument in carried]
        if carried and _rounds(op.regions[0].blocks[0], arguments[-len(op.results) :]):
            # The op's own location may say that it has a row in the report, and the casts do not.
            with op.parent.location:
                _widen_tensors(op, [place for place, _ in carried])
                _widen_body(op.regions[0].blocks[0], arguments)


def _has_narrow_result(op: ir.Operation) -> bool:
    return any(is_tensor(each) and element_type(each) in _NARROW_FLOATS for each in op.results)


def _carried_operands(op: ir.Operation) -> list[tuple[int, int]]:
    """Lists the operands that have the accumulator's type, each with its argument of the body."""
    count = len(op.operands)
    if op.name == "iree_linalg_ext.scan":
        return [(0, 0), (1, 0), (2, 1)]
    if op.name == "iree_linalg_ext.scatter":
        return [(0, 0), (count - 1, 1)]
    if op.name == "linalg.generic":
        reduces = "reduction" in str(op.attributes["iterator_types"])
    else:
        reduces = (structured := Structured.of(op)) is not None and bool(structured.reduction_loops)
    return [(place, place) for place in range(count - len(op.results), count)] if reduces else []


def _rounds(body: ir.Block, accumulators: Sequence[ir.Value]) -> bool:
    dependent = set(accumulators)
    for op in ops_in(body):
        if dependent.intersection(op.operands):
            if op.name in _ROUNDING:
                return True
            dependent.update(op.results)
    return False


def _widen_tensors(op: ir.Operation, places: Sequence[int]) -> None:
    with ir.InsertionPoint(op):
        for place in places:
            op.operands[place] = _widened(op.operands[place])
    for result in op.results:
        if (narrow := element_type(result)) in _NARROW_FLOATS:
            uses = [(use.owner, use.operand_number) for use in result.uses]
            result.set_type(building.tensor_type(shape_of(result), "f32"))
            with ir.InsertionPoint.after(op):
                rounded = building.cast_elements(result, narrow)
            for user, place in uses:
                user.operands[place] = rounded


def _widened(tensor: ir.Value) -> ir.Value:
    """A fill stays a fill, which IREE does in the reduction's own dispatch."""
    source = producer(tensor)
    if source is not None and source.name == "tensor.empty":
        return building.zeros_like(tensor, "f32")
    if source is not None and source.name == "linalg.fill":
        scalar = source.operands[0]
        if str(scalar.type) == element_type(tensor):
            return building.filled(building.empty_like(tensor, "f32"), building.cast(scalar, "f32"))
    return building.cast_elements(tensor, "f32")


def _widen_body(body: ir.Block, arguments: Sequence[ir.Value]) -> None:
    """Every value that depends on the arguments becomes f32, up to an op that needs its type."""
    f32 = ir.F32Type.get()
    narrow_types = {argument: str(argument.type) for argument in arguments}
    *ops, terminator = ops_in(body)
    for argument in arguments:
        argument.set_type(f32)
    dependent = set(arguments)
    for op in ops:
        if op.name not in (*_ANY_FLOAT, "arith.extf", "arith.truncf"):
            _narrow_operands(op, narrow_types)
        elif dependent.intersection(op.operands):
            with ir.InsertionPoint(op):
                for place, operand in enumerate(op.operands):
                    op.operands[place] = _widened_term(operand)
            dependent.add(result := op.result)
            if str(result.type) in _NARROW_FLOATS:
                narrow_types[result] = str(result.type)
                result.set_type(f32)
    with ir.InsertionPoint(terminator):
        for place, value in enumerate(terminator.operands):
            terminator.operands[place] = _widened_term(value)
    for op in ops:
        if op.name in ("arith.extf", "arith.truncf") and op.result.type == op.operands[0].type:
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _narrow_operands(op: ir.Operation, narrow_types: dict[ir.Value, str]) -> None:
    with ir.InsertionPoint(op):
        for user in (op, *nested_ops(op)):
            for place, operand in enumerate(user.operands):
                if operand in narrow_types:
                    user.operands[place] = building.cast(operand, narrow_types[operand])


def _widened_term(value: ir.Value) -> ir.Value:
    """A term that multiplies is not rounded either, as on the NPU."""
    if str(value.type) not in _NARROW_FLOATS:
        return value
    if (op := producer(value)) is not None and op.name == "arith.mulf":
        return building.make(op.name, "f32", *(building.cast(x, "f32") for x in op.operands))
    return building.cast(value, "f32")
