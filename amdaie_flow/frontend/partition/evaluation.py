"""Lets the host work out a formula, for an operand that a kernel cannot read where it lies."""

from collections.abc import Mapping, Sequence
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
        return _value(formula, flat, indices)

    output = building.empty([sizes[loop] for loop in loops], formula.steps[-1].type)
    tensor = building.generic([output], [ir.AffineMap.get_identity(len(loops))], body)
    return View.whole(tensor).over_loops(tuple(loops), sizes)


def evaluate_index(formula: Formula) -> ir.Value:
    """Makes the host work out an integer, from views without dimensions."""
    flat = {step.view.root: _flat(step.view.root) for step in formula.reads}
    return building.index_cast(_value(formula, flat, {}), "index")


def _value(
    formula: Formula, flat: Mapping[ir.Value, ir.Value], indices: dict[int, ir.Value]
) -> ir.Value:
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


def _flat(root: ir.Value) -> ir.Value:
    return building.flattened(root) if len(shape_of(root)) > 1 else root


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
