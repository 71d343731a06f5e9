"""Works out the parts of a mask that depend on no input.

`transformers` builds its causal mask by gathering from `arange`, and finds the borders of packed
sequences with `diff` and `cumsum`. Those vectors turn out to be positions and constants.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.reading.constants import stored_elements
from amdaie_flow.frontend.reading.extent import constant, static_sum
from amdaie_flow.frontend.reading.folding import constant_of
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Position, Read, Steps
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    ops_in,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View
from amdaie_flow.frontend.recognize.quantized.arithmetic import compute, converted

_MAX_ELEMENTS = 1 << 18
_MAX_DEPTH = 8


class _Unknown(Exception):
    pass


def with_known_masks(scores: Formula) -> Formula:
    """Each integer vector that is known becomes a constant, or a position if it counts up."""
    steps, places, known = Steps(), list[int](), _Known()
    for place, step in enumerate(scores.steps):
        if isinstance(step, Apply):
            step = replace(step, operands=tuple(places[each] for each in step.operands))
        if step.type.startswith("i") and (isinstance(step, Read) or step.type == "i1"):
            try:
                part = Formula.reading(step.view.root) if isinstance(step, Read) else None
                values = known.values(part or _along_one_loop(scores.part(place))).ravel()
            except _Unknown:
                values = np.empty(0)
            if values.size and (values == values[0]).all():
                step = constant_of(values[0], step.type)
            elif values.size and isinstance(step, Read) and _counts_up(values, step.type):
                position = Position("index", step.view.shifted(constant(int(values[0]))))
                step = Apply(step.type, "arith.index_cast", (steps.add(position),))
        places.append(steps.add(step))
    return steps.formula(places[-1])


def _counts_up(values: np.ndarray, type_name: str) -> bool:
    is_wide = type_name in ("i32", "i64")
    return bool(is_wide and 0 <= values[0] < 2**31 and (np.diff(values) == 1).all())


def _along_one_loop(formula: Formula) -> Formula:
    """A matrix is left to the analysis of its diagonals, which does not grow with its size."""
    views = formula.views
    moving = {n for view in views for n in range(len(view.dimensions)) if moves_along(view, [n])}
    if len(moving) != 1 or (vector := formula.map_views(lambda x: x.select([*moving]))) is None:
        raise _Unknown
    return vector


class _Known:
    """Evaluates integer tensors. Each method raises _Unknown for what it cannot."""

    def __init__(self) -> None:
        self._tracer = Tracer(lambda _: True, positions=True)
        self._depth = 0

    def values(self, formula: Formula) -> np.ndarray:
        """Gives an array that broadcasts to the formula's shape."""
        found: list[np.ndarray] = []
        for step in formula.steps:
            value = None
            if isinstance(step, Constant):
                value = np.array(step.value)
            elif isinstance(step, Position):
                value = _addresses(step.view)
            elif isinstance(step, Read) and step.type.startswith("i"):
                value = _taken(self._tensor(step.view.root).ravel(), [_addresses(step.view)])
            elif isinstance(step, Apply):
                types = formula.steps[step.operands[0]].type, step.type
                value = compute(step.name, step.predicate, types, [found[n] for n in step.operands])
            found.append(_checked(value, step.type))
        return found[-1]

    def _whole(self, tensor: ir.Value) -> np.ndarray:
        return np.broadcast_to(self.values(self._tracer.trace(tensor)), _small_shape(tensor))

    def _tensor(self, tensor: ir.Value) -> np.ndarray:
        """The tracer stops at the op that gives it."""
        shape, op = _small_shape(tensor), producer(tensor)
        if op is None or self._depth == _MAX_DEPTH:
            raise _Unknown
        self._depth += 1
        try:
            if op.name == "tensor.concat":
                return np.concatenate(
                    list(map(self._whole, op.operands)), op.attributes["dim"].value
                )
            if op.name == "iree_linalg_ext.scan" and tensor.result_number == 0:
                return self._running_sum(op)
            if (structured := Structured.of(op)) is not None:
                return np.broadcast_to(self._gathered(structured), shape)
        finally:
            self._depth -= 1
        return _checked(stored_elements(tensor), element_type(tensor)).reshape(shape)

    def _running_sum(self, scan: ir.Operation) -> np.ndarray:
        body = scan.regions[0].blocks[0]
        match ops_in(body):
            case [add, end] if add.name == "arith.addi" and scan.attributes["inclusive"].value:
                if set(add.operands) == set(body.arguments) and end.operands[0] == add.result:
                    axis = scan.attributes["dimension"].value
                    sums = np.cumsum(self._whole(scan.operands[0]), axis)
                    return _checked(sums, str(add.result.type))
        raise _Unknown

    def _gathered(self, op: Structured) -> np.ndarray:
        read = producer(op.yielded[0])
        is_plain = op.is_elementwise and len(op.op.results) == 1
        if read is None or read.name != "tensor.extract" or not is_plain:
            raise _Unknown
        table, *indices = read.operands
        order = [loop for loop in op.loops_of_operand(-1) if loop is not None]
        formulas = [self._tracer.in_body(op, index, order) for index in indices]
        if None in formulas:
            raise _Unknown
        return _taken(self._whole(table), list(map(self.values, filter(None, formulas))))


def _checked(numbers: np.ndarray | None, type_name: str) -> np.ndarray:
    if numbers is None or not type_name.startswith("i"):
        raise _Unknown
    if (values := converted(numbers, type_name)) is None:
        raise _Unknown
    return values


def _small_shape(tensor: ir.Value) -> list[int]:
    shape = [size or 0 for size in shape_of(tensor)]
    if not 0 < math.prod(shape) <= _MAX_ELEMENTS:
        raise _Unknown
    return shape


def _taken(table: np.ndarray, indices: Sequence[np.ndarray]) -> np.ndarray:
    if any(((x < 0) | (x >= size)).any() for x, size in zip(indices, table.shape, strict=True)):
        raise _Unknown
    return np.asarray(table[tuple(indices)])


def _addresses(view: View) -> np.ndarray:
    sizes = [size.static or 0 for size in view.sizes]
    if (offset := static_sum(view.offset)) is None or not 0 < math.prod(sizes) <= _MAX_ELEMENTS:
        raise _Unknown
    addresses = np.array(offset)
    for size, stride in (run for dimension in view.dimensions for run in dimension):
        if size.static is None or stride.static is None:
            raise _Unknown
        addresses = addresses[..., None] + np.arange(size.static) * stride.static
    return addresses.reshape(sizes)
