"""Finds the scale, the zero point and the minimum that turn integer codes into weights.

Roundings to 16 bits or more are skipped, and integer arithmetic is followed where it cannot wrap.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from amdaie_flow.frontend.reading.ranges import Range
from amdaie_flow.frontend.reading.structured import integer_width
from amdaie_flow.frontend.recognize.quantized.elements import Element, apply, known

_FLOATS = ("bf16", "f16", "f32")


@dataclass(frozen=True)
class Scheme:
    """Says that the weights are `(codes - zero_point) * scale + minimum`. Parameters are f32."""

    codes: Element
    zero_point: Element | None = None
    scale: Element | None = None
    minimum: Element | None = None

    def times(self, factor: Element) -> Scheme:
        return replace(
            self,
            scale=_combined("mulf", self.scale, factor),
            minimum=self.minimum and _combined("mulf", self.minimum, factor),
        )

    def plus(self, term: Element) -> Scheme:
        if self.scale is None:
            return self.minus(_negated(term))
        return replace(self, minimum=_combined("addf", self.minimum, term))

    def minus(self, term: Element) -> Scheme:
        if self.scale is not None:
            return self.plus(_negated(term))
        return replace(self, zero_point=_combined("addf", self.zero_point, term))

    def shifted(self, offset: int) -> Scheme:
        """Gives the same weights from codes that are `offset` lower, with one added parameter."""
        zero_point = self.zero_point
        if offset:
            zero_point = _combined("addf", zero_point, known(-offset, "f32"))
        if zero_point is not None and zero_point.constant == 0:
            zero_point = None
        if zero_point is None or self.minimum is None:
            return replace(self, zero_point=zero_point)
        folded = _negated(_combined("mulf", self.scale, zero_point))
        return replace(self, zero_point=None).plus(folded)


def scheme_of(weights: Element) -> Scheme:
    """What it cannot take apart becomes the codes, whether or not those are small integers."""
    name, operands = weights.name.removeprefix("arith."), weights.operands
    if name in ("extf", "truncf") and weights.type in _FLOATS:
        return scheme_of(operands[0])
    if _keeps_integer(weights, name):
        return scheme_of(operands[0])
    if weights.type not in _FLOATS and not (name in ("addi", "subi") and _cannot_wrap(weights)):
        return Scheme(weights)
    if name == "negf":
        return scheme_of(operands[0]).times(known(-1, "f32"))
    match name[:3], [each.is_parameter for each in operands]:
        case "add", [False, True] | [True, False] as kinds:
            return scheme_of(operands[kinds[0]]).plus(_as_f32(operands[kinds[1]]))
        case "mul", [False, True] | [True, False] as kinds:
            return scheme_of(operands[kinds[0]]).times(_as_f32(operands[kinds[1]]))
        case "sub", [False, True]:
            return scheme_of(operands[0]).minus(_as_f32(operands[1]))
        case "sub", [True, False]:
            return scheme_of(operands[1]).minus(_as_f32(operands[0])).times(known(-1, "f32"))
        case "div", [False, True]:
            inverse = apply("arith.divf", "f32", known(1, "f32"), _as_f32(operands[1]))
            return scheme_of(operands[0]).times(inverse)
    return Scheme(weights)


def _keeps_integer(cast: Element, name: str) -> bool:
    if name not in ("sitofp", "uitofp", "extsi", "extui", "trunci"):
        return False
    if cast.type not in _FLOATS and integer_width(cast.type) is None:
        return False
    if name in ("sitofp", "extsi"):
        return True
    if (values := cast.operands[0].possible) is None:
        return False
    return _fit(values, cast.type) if name == "trunci" else bool(values[0] >= 0)


def _cannot_wrap(step: Element) -> bool:
    left, right = (each.possible for each in step.operands)
    if (
        left is None
        or right is None
        or max(np.abs([left[0], left[-1], right[0], right[-1]], dtype=float)) > 2**31
    ):
        return False
    right = np.sort(-right) if step.name == "arith.subi" else right
    return _fit(left[[0, -1]] + right[[0, -1]], step.type)


def _fit(values: np.ndarray, type_name: str) -> bool:
    return Range(int(values[0]), int(values[-1])).fits(integer_width(type_name) or 1)


def _as_f32(parameter: Element) -> Element:
    if parameter.type == "f32":
        return parameter
    return apply("arith.extf" if parameter.type in _FLOATS else "arith.sitofp", "f32", parameter)


def _negated(parameter: Element) -> Element:
    return apply("arith.negf", "f32", parameter)


def _combined(name: str, earlier: Element | None, later: Element) -> Element:
    return later if earlier is None else apply(f"arith.{name}", "f32", earlier, later)
