"""Follows a tensor back to memory, through ops that move or map its elements."""

from collections.abc import Callable, Iterable
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import (
    ONE,
    Extent,
    loop_sizes,
    mixed_extents,
    reshaped_sizes,
)
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Position, Read, Steps
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    is_tensor,
    ops_in,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.view import Run, View

RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast")
SLICE = "tensor.extract_slice"


def view_of(value: ir.Value) -> View:
    """Where the elements of `value` lie, if no transpose, broadcast, reshape or slice is done."""
    return Tracer(lambda _: False).trace(value).view or View.whole(value)


def moved_value(op: ir.Operation) -> ir.Value | None:
    """The operand whose elements `op` only rearranges, if that is all it does."""
    if op.name in (*RESHAPES, SLICE):
        return op.operands[0]
    if (structured := Structured.of(op)) is None or structured.moved_operand is None:
        return None
    return op.operands[structured.moved_operand]


class Tracer:
    """Looks through all rearranging, and through the elementwise ops that `inlines` admits."""

    def __init__(self, inlines: Callable[[Structured], bool], *, positions: bool = False) -> None:
        """Only with `positions` does it look through ops that use their loops' indices."""
        self._inlines = inlines
        self._positions = positions
        self.known: dict[ir.Value, Formula] = {}

    def trace(self, value: ir.Value) -> Formula:
        if value not in self.known:
            formula = None
            if (op := producer(value)) is not None and self._looks_through(op):
                formula = self.through(op, value)
            self.known[value] = formula or Formula((Read(element_type(value), View.whole(value)),))
        return self.known[value]

    def operand(self, op: Structured, operand: int) -> Formula:
        """With a dimension for each loop of `op`."""
        loops, sizes = op.loops_of_operand(operand), loop_sizes(op)
        formula = self.trace(op.operands[operand]).map_views(lambda x: x.over_loops(loops, sizes))
        assert formula is not None
        return formula

    def _looks_through(self, op: ir.Operation) -> bool:
        structured = Structured.of(op)
        if structured is None or structured.moved_operand is not None:
            return True
        return structured.is_elementwise and self._inlines(structured)

    def through(self, op: ir.Operation, result: ir.Value) -> Formula | None:
        """`result` in terms of the operands of `op`, if a formula can say it."""
        if op.name == "arith.constant":
            return _splat(op.attributes["value"])
        if op.name in ("tensor.splat", "tensor.from_elements") and len(op.operands) == 1:
            sizes = View.whole(result).sizes
            return self.trace(op.operands[0]).map_views(lambda view: view.over_loops((), sizes))
        if op.name == "tensor.extract" and len(op.operands) == 1:
            return self.trace(op.operands[0])
        if op.name in (*RESHAPES, SLICE):
            if not is_tensor(op.operands[0]) or not is_tensor(result):
                return None
            return self.trace(op.operands[0]).map_views(partial(_rearranged, op))
        if (structured := Structured.of(op)) is not None and structured.is_elementwise:
            return self._elementwise(structured, result.result_number)
        return None

    def _elementwise(self, op: Structured, result: int) -> Formula | None:
        sizes = loop_sizes(op)
        order = [loop for loop in op.loops_of_operand(op.input_count + result) if loop is not None]
        steps = Steps()
        places: dict[ir.Value, int] = {}

        def place_of(value: ir.Value) -> int:
            if value not in places:
                operand = op.operand_behind(value)
                loops = () if operand is None else op.loops_of_operand(operand)
                source = self.trace(value if operand is None else op.operands[operand])
                moved = source.map_views(lambda view: view.over_loops(loops, sizes).select(order))
                assert moved is not None
                places[value] = steps.include(moved)
            return places[value]

        for scalar in ops_in(op.body)[:-1]:
            if scalar.name == "arith.constant":
                continue
            if scalar.name == "linalg.index" and self._positions:
                loop = scalar.attributes["dim"].value
                view = View(scalar.result, ((Run(sizes[loop], ONE),),)).over_loops((loop,), sizes)
                places[scalar.result] = steps.add(Position("index", view.select(order)))
                continue
            if not scalar.name.startswith(("arith.", "math.")) or len(scalar.results) != 1:
                return None
            if "roundingmode" in scalar.attributes:
                return None
            has_predicate = "predicate" in scalar.attributes
            predicate = scalar.attributes["predicate"].value if has_predicate else None
            operands = tuple(map(place_of, scalar.operands))
            step = Apply(str(scalar.result.type), scalar.name, operands, predicate)
            places[scalar.result] = steps.add(step)
        return steps.formula(place_of(op.yielded[result]))


def _splat(attribute: ir.Attribute) -> Formula | None:
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    is_number = isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr)
    return Formula((Constant.of(attribute),)) if is_number else None


def _rearranged(op: ir.Operation, view: View) -> View | None:
    if op.name == "tensor.cast":
        return view
    if op.name == SLICE:
        dynamic = iter(list(op.operands)[1:])
        offsets, sizes, steps = (
            mixed_extents(op.attributes[f"static_{name}"], dynamic)
            for name in ("offsets", "sizes", "strides")
        )
        sliced = view.slice(offsets, sizes, steps)
        return sliced and sliced.select(_kept_dimensions(sizes, shape_of(op.result)))
    if op.name == "tensor.collapse_shape":
        return view.collapse(_groups(op))
    if not (shape := reshaped_sizes(op)):
        return None
    if op.name == "tensor.expand_shape":
        return view.expand(_groups(op), shape)
    return view.collapse([range(len(view.dimensions))]).expand([range(len(shape))], shape)


def _groups(reshape: ir.Operation) -> list[list[int]]:
    return [[index.value for index in group] for group in reshape.attributes["reassociation"]]


def _kept_dimensions(sizes: Iterable[Extent], shape: tuple[int | None, ...]) -> list[int]:
    """A slice may drop dimensions of size 1."""
    kept: list[int] = []
    for dimension, size in enumerate(sizes):
        if len(kept) < len(shape) and (size != ONE or shape[len(kept)] == 1):
            kept.append(dimension)
    return kept
