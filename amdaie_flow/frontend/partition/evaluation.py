"""Lets the host work out a formula, for an operand that a kernel cannot read where it lies."""

import math
from collections.abc import Sequence
from functools import reduce

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.reading.extent import ZERO, Extent
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Position, Read
from amdaie_flow.frontend.reading.structured import element_type, is_tensor, shape_of
from amdaie_flow.frontend.reading.view import View


def evaluate(formula: Formula, sizes: Sequence[Extent], loops: Sequence[int]) -> View:
    """Makes a tensor with a dimension for each of `loops`.

    All views, the result too, have a dimension of one run for each of `sizes`.
    """
    flat = {step.view.root: _flat(step.view.root) for step in formula.reads}

    def body(_: ir.Value) -> ir.Value:
        indices = {loop: building.loop_index(place) for place, loop in enumerate(loops)}
        values: list[ir.Value] = []
        for step in formula.steps:
            if isinstance(step, Position):
                value = _address(step.view, indices)
            elif isinstance(step, Read):
                value = _element(flat[step.view.root], _address(step.view, indices))
            else:
                assert isinstance(step, Constant | Apply)
                value = functions.scalar(step, values)
            values.append(value)
        return values[-1]

    output = building.empty([sizes[loop] for loop in loops], formula.steps[-1].type)
    tensor = building.generic([output], [ir.AffineMap.get_identity(len(loops))], body)
    return View.whole(tensor).over_loops(tuple(loops), sizes)


def _flat(root: ir.Value) -> ir.Value:
    shape = shape_of(root)
    if len(shape) < 2:
        return root
    size = None if None in shape else math.prod(root.type.shape)
    return building.make(
        "tensor.collapse_shape",
        building.tensor_type([size], element_type(root)),
        root,
        reassociation=ir.Attribute.parse(str([list(range(len(shape)))])),
    )


def _address(view: View, indices: dict[int, ir.Value]) -> ir.Value:
    terms = [building.index(term) for term in view.offset]
    for loop, index in indices.items():
        (run,) = view.dimensions[loop]
        if run.stride != ZERO:
            terms.append(building.make("arith.muli", "index", index, building.index(run.stride)))
    return reduce(building.add, terms, building.number(0))


def _element(flat: ir.Value, address: ir.Value) -> ir.Value:
    if not is_tensor(flat):
        return flat
    return building.make("tensor.extract", element_type(flat), flat, *[address] * flat.type.rank)
