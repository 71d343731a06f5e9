"""Follows a tensor back to memory, through ops that move or map its elements."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import (
    ONE,
    extent_of,
    loop_sizes,
    mixed_extents,
    reshaped_sizes,
)
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Position, Steps
from amdaie_flow.frontend.reading.structured import (
    Structured,
    is_encoded,
    is_tensor,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.view import Run, View

RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape", "tensor.cast")
SLICE = "tensor.extract_slice"
MAX_DEPTH = 100
"""A tracer looks through this many ops in a row. What lies behind them stays on the CPU."""

_MAX_STEPS = 512
_SPLATS = ("tensor.splat", "tensor.from_elements")
_HOST_FLOATS = ("f32", "f64")


def view_of(value: ir.Value) -> View:
    """Tells where the elements of `value` lie, behind any rearranging."""
    return Tracer(lambda _: False).trace(value).view or View.whole(value)


def operand_view(op: Structured, operand: int) -> View:
    """The view has a dimension for each of the op's loops."""
    return view_of(op.operands[operand]).over_loops(op.loops_of_operand(operand), loop_sizes(op))


def splat_value(value: ir.Value) -> float | None:
    """Gives the constant that every element is, if there is one."""
    step = Tracer(lambda _: False).trace(value).steps[-1]
    return step.value if isinstance(step, Constant) else None


def moved_value(op: ir.Operation) -> ir.Value | None:
    """Gives the operand whose elements `op` only rearranges, if that is all it does."""
    if op.name in (*RESHAPES, SLICE):
        return op.operands[0]
    if (structured := Structured.of(op)) is None or structured.moved_operand is None:
        return None
    return op.operands[structured.moved_operand]


def written_view(update: ir.Operation) -> View | None:
    """Tells where a `tensor.insert_slice` puts its source in its result."""
    return _sliced(update, View.whole(update.result), 2, update.operands[0])


class Tracer:
    """Looks through all rearranging, and through the elementwise ops that `inlines` admits."""

    def __init__(self, inlines: Callable[[Structured], bool], *, positions: bool = False) -> None:
        """Only with `positions` does it look through ops that use their loops' indices."""
        self._inlines = inlines
        self._positions = positions
        self.known: dict[ir.Value, Formula] = {}
        self._ops: dict[ir.Operation, Structured | None] = {}

    def trace(self, value: ir.Value) -> Formula:
        # An op comes up twice: to push its sources, and again once they are known.
        pending = [(value, 0, False)]
        while pending:
            last, depth, is_ready = pending.pop()
            if last in self.known:
                continue
            op = producer(last)
            sources = self._sources(op) if op and not is_ready and depth < MAX_DEPTH else None
            if sources is not None:
                pending += [(last, depth, True), *((each, depth + 1, False) for each in sources)]
                continue
            formula = self.through(op, last) if op and is_ready else None
            if formula is None or len(formula.steps) > _MAX_STEPS:
                formula = Formula.reading(last)
            self.known[last] = formula
        return self.known[value]

    def operand(self, op: Structured, operand: int) -> Formula:
        """Traces an operand, with a dimension for each loop of `op`."""
        loops, sizes = op.loops_of_operand(operand), loop_sizes(op)
        formula = self.trace(op.operands[operand]).map_views(lambda x: x.over_loops(loops, sizes))
        assert formula is not None
        return formula

    def _structured(self, op: ir.Operation) -> Structured | None:
        if op not in self._ops:
            self._ops[op] = Structured.of(op)
        return self._ops[op]

    def _sources(self, op: ir.Operation) -> list[ir.Value] | None:
        """Lists the values that `through` traces, or gives None for an op that it stops at."""
        if op.name in (*RESHAPES, SLICE, "tensor.extract"):
            return [op.operands[0]]
        if op.name in _SPLATS or _is_scalar_arithmetic(op):
            return list(op.operands)
        if (structured := self._structured(op)) is None or not structured.is_elementwise:
            return [] if op.name == "arith.constant" else None
        if structured.moved_operand is None and not self._inlines(structured):
            return None
        scalars = structured.scalars
        own = {result for scalar in scalars for result in scalar.results}
        operands = dict(zip(structured.body.arguments, op.operands, strict=False))
        used = (value for scalar in scalars for value in scalar.operands if value not in own)
        return [operands.get(value, value) for value in used]

    def through(self, op: ir.Operation, result: ir.Value) -> Formula | None:
        """Gives `result` in terms of the operands of `op`, if a formula can say it."""
        if op.name == "arith.constant":
            return _splat(op.attributes["value"])
        if any(map(is_encoded, op.operands)):
            return None
        if op.name in _SPLATS and len(op.operands) == 1:
            sizes = View.whole(result).sizes
            return self.trace(op.operands[0]).map_views(lambda view: view.over_loops((), sizes))
        if op.name == "tensor.extract" and (len(op.operands) == 1 or _is_narrow(str(result.type))):
            indices = list(op.operands)[1:]
            return self.trace(op.operands[0]).map_views(partial(_element, indices))
        if op.name in (*RESHAPES, SLICE):
            if not is_tensor(op.operands[0]) or not is_tensor(result):
                return None
            return self.trace(op.operands[0]).map_views(partial(_rearranged, op))
        if _is_scalar_arithmetic(op):
            return self._scalar(op)
        if (structured := self._structured(op)) is not None and structured.is_elementwise:
            output = structured.loops_of_operand(structured.input_count + result.result_number)
            order = [loop for loop in output if loop is not None]
            return self.in_body(structured, structured.yielded[result.result_number], order)
        return None

    def _scalar(self, op: ir.Operation) -> Formula | None:
        """The host works out a scalar itself, unless that takes a float narrower than f32."""
        steps = Steps()
        step = _applied(op, [steps.include(self.trace(each)) for each in op.operands])
        formula = step and steps.formula(steps.add(step))
        return formula if formula and any(_is_narrow(each.type) for each in steps.all) else None

    def in_body(self, op: Structured, result: ir.Value, order: Sequence[int]) -> Formula | None:
        """Gives a value of the op's body, with a dimension for each of the loops in `order`."""
        sizes = loop_sizes(op)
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

        for scalar in op.ops_behind(result):
            if scalar.name == "arith.constant":
                continue
            if scalar.name == "linalg.index" and self._positions:
                loop = scalar.attributes["dim"].value
                view = View(scalar.result, ((Run(sizes[loop], ONE),),)).over_loops((loop,), sizes)
                places[scalar.result] = steps.add(Position("index", view.select(order)))
                continue
            if (step := _applied(scalar, map(place_of, scalar.operands))) is None:
                return None
            places[scalar.result] = steps.add(step)
        return steps.formula(place_of(result))


def _is_scalar_arithmetic(op: ir.Operation) -> bool:
    if not op.name.startswith(("arith.", "math.")) or op.name == "arith.constant":
        return False
    return len(op.results) == 1 and not isinstance(op.result.type, ir.ShapedType)


def _is_narrow(type_name: str) -> bool:
    return type_name.startswith(("f", "bf")) and type_name not in _HOST_FLOATS


def _applied(scalar: ir.Operation, operands: Iterable[int]) -> Apply | None:
    if not _is_scalar_arithmetic(scalar) or "roundingmode" in scalar.attributes:
        return None
    predicate = scalar.attributes["predicate"].value if "predicate" in scalar.attributes else None
    return Apply(str(scalar.result.type), scalar.name, tuple(operands), predicate)


def _element(indices: Sequence[ir.Value], view: View) -> View | None:
    ones = [ONE] * len(indices)
    sliced = view.slice(list(map(extent_of, indices)), ones, ones)
    return sliced and sliced.select(())


def _splat(attribute: ir.Attribute) -> Formula | None:
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        if isinstance(attribute.type.element_type, ir.ComplexType):
            return None
        attribute = attribute.get_splat_value()
    is_number = isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr)
    return Formula((Constant.of(attribute),)) if is_number else None


def _rearranged(op: ir.Operation, view: View) -> View | None:
    if op.name == "tensor.cast":
        return view
    if op.name == SLICE:
        return _sliced(op, view, 1, op.result)
    if op.name == "tensor.collapse_shape":
        return view.collapse(_groups(op))
    if not (shape := reshaped_sizes(op)):
        return None
    if op.name == "tensor.expand_shape":
        return view.expand(_groups(op), shape)
    return view.collapse([range(len(view.dimensions))]).expand([range(len(shape))], shape)


def _sliced(op: ir.Operation, view: View, first_number: int, part: ir.Value) -> View | None:
    dynamic = iter(list(op.operands)[first_number:])
    offsets, sizes, steps = (
        mixed_extents(op.attributes[f"static_{name}"], dynamic)
        for name in ("offsets", "sizes", "strides")
    )
    sliced = view.slice(offsets, sizes, steps)
    return sliced and sliced.select(_kept_dimensions(op.attributes["static_sizes"], shape_of(part)))


def _groups(reshape: ir.Operation) -> list[list[int]]:
    return [[index.value for index in group] for group in reshape.attributes["reassociation"]]


def _kept_dimensions(sizes: Iterable[int], shape: tuple[int | None, ...]) -> list[int]:
    """A slice may drop dimensions of size 1."""
    kept: list[int] = []
    for dimension, size in enumerate(sizes):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(dimension)
    return kept
