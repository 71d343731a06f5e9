"""Brings the scores' formula into the kernel's form: a scale, then f32 ops with one mask."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from iree.compiler.dialects.arith import CmpIPredicate

from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.reading.folding import constant_of, fold
from amdaie_flow.frontend.reading.formula import (
    Apply,
    Computed,
    Constant,
    Formula,
    Read,
    Step,
    Steps,
)
from amdaie_flow.frontend.reading.intervals import Interval, interval_of

_MAX_DOT_PRODUCT = 2.0**80
"""We assume one thing of the data: no query times a key is larger than this, about 1e24."""
_MAX_SCALE = 2.0**64
_MASK_TYPES = ("f32", "bf16", "i1")


@dataclass(frozen=True)
class ScoreMod:
    scale: float
    body: Formula
    """Its `Computed` is the scaled score, and its one `Read` is the mask's element."""
    mask: Formula | None
    """It depends on tensors, but not on the score."""


def score_interval(scores: Formula, scale: float, given: Mapping[Step, Interval] = {}) -> Interval:
    """Bounds scores in f32, whose `Computed` is a dot product times `scale`."""
    limit = _MAX_DOT_PRODUCT * scale
    intervals = {
        place: Interval(-limit, limit) if isinstance(step, Computed) else given[step]
        for place, step in enumerate(scores.steps)
        if isinstance(step, Computed) or step in given
    }
    return interval_of(scores, intervals)


def in_f32(scores: Formula) -> Formula:
    """Puts all that depends on the score in f32, with no rounding on the way."""
    steps, places = Steps(), list[int]()
    dependent = _dependent(scores)

    def wide(place: int) -> int:
        type_name = steps.all[place].type
        if type_name == "f32" or type_name.startswith("i"):
            return place
        return steps.add(
            Apply("f32", "arith.truncf" if type_name == "f64" else "arith.extf", (place,))
        )

    for place, step in enumerate(scores.steps):
        if isinstance(step, Apply):
            step = replace(step, operands=tuple(places[each] for each in step.operands))
        if place in dependent and not step.type.startswith("i"):
            step = replace(step, type="f32")
        if place in dependent and isinstance(step, Apply):
            if step.name in ("arith.extf", "arith.truncf"):
                places.append(step.operands[0])
                continue
            step = replace(step, operands=tuple(map(wide, step.operands)))
        places.append(steps.add(step))
    return fold(steps.formula(wide(places[-1])))


def score_mod_of(scores: Formula) -> ScoreMod:
    """Raises Refusal if it cannot do with one mask."""
    formula, scale = in_f32(scores), 1.0
    if not _dependent(formula):
        raise Refusal("its mask hides every key")
    while (found := _first_factor(formula)) and 1 / _MAX_SCALE < scale * found[1] < _MAX_SCALE:
        place, factor = found
        product = next(step for step in formula.steps if isinstance(step, Computed))
        formula = fold(Formula((*formula.steps[:place], product, *formula.steps[place + 1 :])))
        scale *= factor
    masks = _masks(formula)
    if len(masks) > 1:
        formula, masks = _with_one_mask(formula)
    if not masks:
        return ScoreMod(scale, formula, None)
    steps, (mask,) = list(formula.steps), masks
    if steps[mask].type not in _MASK_TYPES:
        raise Refusal(f"its mask is {steps[mask].type}; make it boolean or additive")
    steps[mask] = Read(steps[mask].type, formula.views[0])
    return ScoreMod(scale, Formula(tuple(steps)).part(len(steps) - 1), fold(formula.part(mask)))


def widest_type(scores: Formula) -> str:
    """Gives the widest float in which the model computes from the score."""
    types = {scores.steps[place].type for place in _dependent(scores)}
    return "f64" if "f64" in types else "f32"


def _dependent(formula: Formula) -> set[int]:
    places: set[int] = set()
    for place, step in enumerate(formula.steps):
        if isinstance(step, Computed) or places.intersection(_operands(step)):
            places.add(place)
    return places


def _operands(step: Step) -> tuple[int, ...]:
    return step.operands if isinstance(step, Apply) else ()


def _masks(formula: Formula) -> set[int]:
    """Gives the steps at which tensors meet the score. The cores can widen bf16 themselves."""
    dependent, masks = _dependent(formula), set()
    for place in {each for user in dependent for each in _operands(formula.steps[user])}:
        step = formula.steps[place]
        if isinstance(step, Apply) and step.name == "arith.extf":
            is_bf16 = formula.steps[step.operands[0]].type == "bf16"
            masks.add(step.operands[0] if is_bf16 else place)
        elif place not in dependent and not isinstance(step, Constant):
            masks.add(place)
    return masks


def _first_factor(formula: Formula) -> tuple[int, float] | None:
    """Gives the step that multiplies the score by a constant, if nothing else uses the score."""
    score = min(_dependent(formula))
    users = [place for place, step in enumerate(formula.steps) if score in _operands(step)]
    factor = _factor(formula, users[0]) if len(users) == 1 else None
    return None if factor is None else (users[0], factor)


def _factor(formula: Formula, place: int) -> float | None:
    step = formula.steps[place]
    if isinstance(step, Apply):
        match step.name, [formula.steps[each] for each in step.operands]:
            case "arith.mulf", [_, Constant(value=x)] | [Constant(value=x), _] if 0 < x < math.inf:
                return x
            case "arith.divf", [_, Constant(value=x)] if 0 < x < math.inf:
                return 1 / x
    return None


class _Split(NamedTuple):
    """Holds the places of the parts of a score, `addend if is_filled else core + addend`."""

    core: int
    """It is a function of the dot product alone."""
    addend: int
    is_filled: int


def _with_one_mask(formula: Formula) -> tuple[Formula, set[int]]:
    """Gathers biases and masks into one tensor for the host to work out, and gives its place.

    A score that a mask replaces does not depend on the dot product, and no value of an addend says
    that. So the addend's lowest bit does, which costs it one place of its precision.
    """
    steps = Steps()
    steps.include(formula)
    core, addend, is_filled = _split(formula, steps)

    def apply(type_name: str, name: str, *operands: int, predicate: int | None = None) -> int:
        return steps.add(Apply(type_name, f"arith.{name}", operands, predicate))

    def word(value: int) -> int:
        return steps.add(constant_of(value, "i32"))

    if isinstance(steps.all[is_filled], Constant):
        mask, result = addend, apply("f32", "addf", core, addend)
    else:
        even = apply("i32", "andi", apply("i32", "bitcast", addend), word(-2))
        mask = apply("f32", "bitcast", apply("i32", "ori", even, apply("i32", "extui", is_filled)))
        bits = apply("i32", "bitcast", mask)
        value = apply("f32", "bitcast", apply("i32", "andi", bits, word(-2)))
        flag = apply("i32", "andi", bits, word(1))
        is_kept = apply("i1", "cmpi", flag, word(0), predicate=int(CmpIPredicate.eq))
        result = apply("f32", "select", is_kept, apply("f32", "addf", core, value), value)
    kept = sorted(steps.needed_by(result))
    return steps.formula(result), {kept.index(mask)}


def _split(formula: Formula, steps: Steps) -> _Split:
    """`steps` start with the formula's."""
    dependent = _dependent(formula)
    zero = steps.add(constant_of(0, "f32"))
    false, true = (steps.add(constant_of(value, "i1")) for value in (False, True))
    splits: dict[int, _Split] = {}
    for place in sorted(dependent):
        step = formula.steps[place]
        operands = _operands(step)
        others = [formula.steps[each] for each in operands if each not in dependent]
        meets_tensor = not all(isinstance(each, Constant) for each in others)
        if not isinstance(step, Apply) or not (meets_tensor or splits.keys() & operands):
            continue
        inner = [each for each in operands if each in dependent]
        if len(inner) != 1 or not _is_additive(formula, place, inner[0]):
            raise Refusal(
                "its scores are changed by several tensors that do not come to one sum; "
                "combine them into one additive mask"
            )
        core, addend, is_filled = splits.get(inner[0], _Split(inner[0], zero, false))
        if _factor(formula, place):
            core = steps.add(_with_operand(step, inner[0], core))
        if step.name == "arith.select":
            choices = (is_filled if each == inner[0] else true for each in operands[1:])
            is_filled = steps.add(Apply("i1", step.name, (operands[0], *choices)))
        splits[place] = _Split(core, steps.add(_with_operand(step, inner[0], addend)), is_filled)
    return splits[len(formula.steps) - 1]


def _with_operand(step: Apply, old: int, new: int) -> Apply:
    return replace(step, operands=tuple(new if each == old else each for each in step.operands))


def _is_additive(formula: Formula, place: int, inner: int) -> bool:
    """Tells whether the step, applied to `inner`, can be applied to the terms of that sum."""
    step = formula.steps[place]
    assert isinstance(step, Apply)
    if step.name == "arith.select":
        return step.type == "f32" and inner != step.operands[0]
    is_difference = step.name == "arith.subf" and step.operands[0] == inner
    return step.name == "arith.addf" or is_difference or _factor(formula, place) is not None
