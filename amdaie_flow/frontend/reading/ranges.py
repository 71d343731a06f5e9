"""Bounds the values of a tensor, which tells how narrow a type can hold it."""

from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.reading.formula import WIDENING, Apply, Constant, Step
from amdaie_flow.frontend.reading.structured import Structured, integer_width, ops_in
from amdaie_flow.frontend.reading.trace import Tracer

TINY_FLOATS = ("f8", "f6", "f4")
"""The names of the types that are narrower than bf16 start so."""

_TO_FLOAT = ("arith.sitofp", "arith.uitofp")
_UNDERSTOOD = (*WIDENING, *_TO_FLOAT, "arith.addi", "arith.subi", "arith.constant", "linalg.yield")
_BF16_WHOLE_NUMBERS = 256


class Range(NamedTuple):
    low: int
    high: int

    @staticmethod
    def of_type(width: int, *, signed: bool = True) -> "Range":
        low = -(1 << width - 1) if signed else 0
        return Range(low, low + (1 << width) - 1)

    def fits(self, width: int, *, signed: bool = True) -> bool:
        limits = Range.of_type(width, signed=signed)
        return limits.low <= self.low and self.high <= limits.high

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def range_of(value: ir.Value) -> Range:
    """Bounds an integer tensor, read as signed."""
    steps = _steps_of(value)
    return _ranges(steps)[len(steps) - 1]


def fits_bf16(value: ir.Value) -> bool:
    """Tells whether a float tensor loses nothing in bf16."""
    steps = _steps_of(value)
    step = steps[-1]
    while isinstance(step, Apply) and step.name == "arith.extf":
        step = steps[step.operands[0]]
    if isinstance(step, Apply) and step.name in _TO_FLOAT:
        source = _operand_range(step, steps, _ranges(steps))
        return step.type == "bf16" or source.magnitude <= _BF16_WHOLE_NUMBERS
    return step.type == "bf16" or step.type.startswith(TINY_FLOATS)


def _steps_of(value: ir.Value) -> tuple[Step, ...]:
    return Tracer(_is_understood).trace(value).steps


def _is_understood(op: Structured) -> bool:
    names = [scalar.name for scalar in ops_in(op.body)]
    # Without a cast an op has no narrower range than its type, and the search could go on for long.
    has_cast = any(name in (*WIDENING, *_TO_FLOAT) for name in names)
    return all(name in _UNDERSTOOD for name in names) and (has_cast or "arith.subi" in names)


def _ranges(steps: tuple[Step, ...]) -> dict[int, Range]:
    ranges: dict[int, Range] = {}
    for place, step in enumerate(steps):
        if (width := integer_width(step.type)) is None:
            continue
        found = None
        if isinstance(step, Constant) and width > 1:
            found = Range(int(step.value), int(step.value))
        elif isinstance(step, Apply) and step.name in WIDENING:
            found = _operand_range(step, steps, ranges)
        elif isinstance(step, Apply) and step.name in ("arith.addi", "arith.subi"):
            left, right = (ranges[operand] for operand in step.operands)
            if step.name == "arith.subi":
                right = Range(-right.high, -right.low)
            found = Range(left.low + right.low, left.high + right.high)
        ranges[place] = found if found and found.fits(width) else Range.of_type(width)
    return ranges


def _operand_range(cast: Apply, steps: tuple[Step, ...], ranges: dict[int, Range]) -> Range:
    (source,) = cast.operands
    if cast.name in ("arith.extui", "arith.uitofp") and ranges[source].low < 0:
        return Range.of_type(integer_width(steps[source].type) or 0, signed=False)
    return ranges[source]
