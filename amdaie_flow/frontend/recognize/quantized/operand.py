"""Tells cheaply which operand of a matmul is quantised, if any."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.extent import ZERO, product
from amdaie_flow.frontend.reading.ranges import TINY_FLOATS
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    inputs_of,
    integer_width,
    is_tensor,
    producer,
    reachable,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import view_of


class QuantizedOperand(NamedTuple):
    place: int
    weights: int
    stored_bytes: int


def quantized_operand(matmul: Structured) -> QuantizedOperand | None:
    """Where one operand is a constant, the other holds no weights."""
    for place in [each for each in (1, 0) if is_constant(matmul.operands[each])] or (1, 0):
        view = view_of(matmul.operands[place])
        count = product(x.size for runs in view.dimensions for x in runs if x.stride != ZERO).static
        if count and (size := _stored_bytes(view.root, count)) is not None:
            return QuantizedOperand(place, count, size)
    return None


def _stored_bytes(tensor: ir.Value, weights: int) -> int | None:
    """Gives the size of what it is made from, if that has a bit of narrow data for each weight."""

    def sources(op: ir.Operation) -> Iterator[ir.Operation]:
        return filter(_only_maps, filter(None, map(producer, inputs_of(op))))

    ops = set(reachable(filter(_only_maps, filter(None, [producer(tensor)])), sources))
    stored = {x for op in ops for x in inputs_of(op) if is_tensor(x) and producer(x) not in ops}
    bits = {each: math.prod(size or 1 for size in shape_of(each)) * _width(each) for each in stored}
    is_quantized = sum(size for each, size in bits.items() if _is_narrow(each)) >= weights
    return sum(bits.values()) // 8 if is_quantized else None


def _only_maps(op: ir.Operation) -> bool:
    if op.name == "linalg.generic":
        return "reduction" not in str(op.attributes["iterator_types"])
    moves = ("tensor.", "linalg.transpose", "linalg.broadcast", "linalg.fill", "linalg.map")
    return bool(op.name.startswith((*moves, "linalg.elementwise")) or op.name.endswith(".bitcast"))


def _width(tensor: ir.Value) -> int:
    return int(getattr(tensor.type.element_type, "width", 64))


def _is_narrow(tensor: ir.Value) -> bool:
    type_name = element_type(tensor)
    return 1 < (integer_width(type_name) or 0) <= 32 or type_name.startswith(TINY_FLOATS)
