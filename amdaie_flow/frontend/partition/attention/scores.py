"""Brings the change of the scores into the kernel's form: a scale, then f32 ops with one mask."""

import math
from dataclasses import dataclass, replace

from amdaie_flow.frontend.partition.products import Refusal
from amdaie_flow.frontend.reading.folding import constant_of, fold
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Formula, Step, Steps

HIDING = -9000.0
"""A score this low has no weight beside a real one. The mildest in use is -1e4, in bf16."""
_AT_MOST = 5
"""A predicate of `arith.cmpf`."""


@dataclass(frozen=True)
class Change:
    scale: float
    formula: Formula
    """Of the scaled score, which is its `Computed`, and of `mask`."""
    mask: int | None
    """The place of the one step that depends on tensors but not on the score."""


def in_f32(scores: Formula) -> Formula:
    """With all that depends on the score in f32, and no rounding on the way."""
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


def change_of(scores: Formula) -> Change:
    """Raises Refusal if it cannot do with one mask."""
    formula, scale = in_f32(scores), 1.0
    if not _dependent(formula):
        raise Refusal("its mask hides every key")
    while (found := _first_factor(formula)) is not None:
        place, factor = found
        product = next(step for step in formula.steps if isinstance(step, Computed))
        formula = fold(Formula((*formula.steps[:place], product, *formula.steps[place + 1 :])))
        scale *= factor
    if len(_masks(formula)) > 1:
        formula = _with_one_mask(formula)
    (mask,) = _masks(formula) or [None]
    return Change(scale, formula, mask)


def _dependent(formula: Formula) -> set[int]:
    places: set[int] = set()
    for place, step in enumerate(formula.steps):
        if isinstance(step, Computed) or places.intersection(_operands(step)):
            places.add(place)
    return places


def _operands(step: Step) -> tuple[int, ...]:
    return step.operands if isinstance(step, Apply) else ()


def _masks(formula: Formula) -> set[int]:
    """The steps at which tensors meet the score. The cores can widen bf16 themselves."""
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
    """The step that multiplies the score by a constant, if nothing else uses the score."""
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


def _with_one_mask(formula: Formula) -> Formula:
    """Gathers biases and masks into one addend, for the host to work out."""
    dependent, steps = _dependent(formula), Steps()
    steps.include(formula)
    hides = False

    def apply(name: str, *operands: int) -> int:
        return steps.add(Apply("f32", name, operands))

    def split(place: int) -> tuple[int, int]:
        """A function of the score alone, and what is added to it."""
        nonlocal hides
        step = formula.steps[place]
        if not _masks(formula.part(place)):
            return place, steps.add(constant_of(0, "f32"))
        assert isinstance(step, Apply)
        inner = [each for each in step.operands if each in dependent]
        if len(inner) == 1 and _is_additive(formula, place, inner[0]):
            hides |= step.name == "arith.select"
            core, addend = split(inner[0])

            def around(operand: int) -> int:
                return apply(step.name, *(operand if x == inner[0] else x for x in step.operands))

            return around(core) if _factor(formula, place) else core, around(addend)
        raise Refusal(
            "its scores are changed by several tensors that do not come to one sum; "
            "combine them into one additive mask"
        )

    core, addend = split(len(formula.steps) - 1)
    result = apply("arith.addf", core, addend)
    if hides:
        # A filled score does not depend on the product, which shows in rows that are all filled.
        limit = steps.add(constant_of(HIDING, "f32"))
        is_hidden = steps.add(Apply("i1", "arith.cmpf", (result, limit), _AT_MOST))
        result = apply("arith.select", is_hidden, addend, result)
    return fold(steps.formula(result))


def _is_additive(formula: Formula, place: int, inner: int) -> bool:
    """Whether the step, applied to a sum of which `inner` is one, can go to just one term."""
    step = formula.steps[place]
    assert isinstance(step, Apply)
    if step.name == "arith.select":
        fills = [formula.steps[each] for each in step.operands[1:] if each != inner]
        return len(fills) == 1 and isinstance(fills[0], Constant) and fills[0].value <= HIDING
    is_difference = step.name == "arith.subf" and step.operands[0] == inner
    return step.name == "arith.addf" or is_difference or _factor(formula, place) is not None
