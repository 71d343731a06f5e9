"""Finds sums of products in 64 bits that are shifted and rounded to even, as `t` is here:

    trunc((t + (t >> shift & 1) + 2^(shift - 1) - 1) >> shift)

The cores' accumulators do all that at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from amdaie_flow.frontend.reading.formula import WIDENING, Apply, Constant, Step


class RoundedDot(NamedTuple):
    pairs: list[Sequence[int]]
    """These are the places of the factors, which have 64 bits but fit 32."""
    shift: int


def rounded_dot_at(steps: Sequence[Step], place: int) -> RoundedDot | None:
    def operands(at: int | None, *names: str) -> Sequence[int]:
        step = None if at is None else steps[at]
        return step.operands if isinstance(step, Apply) and step.name in names else ()

    def with_constant(at: int | None, *names: str) -> tuple[int | None, int]:
        match operands(at, *names):
            case [left, right] if isinstance(constant := steps[right], Constant):
                return left, int(constant.value)
        return None, 0

    def terms(at: int) -> list[int]:
        return [term for side in operands(at, "arith.addi") for term in terms(side)] or [at]

    def is_word(at: int) -> bool:
        if isinstance(step := steps[at], Constant):
            return abs(step.value) < 2**31
        signed = operands(at, "arith.extsi")
        return any(signed or steps[each].type != "i32" for each in operands(at, *WIDENING))

    wide = operands(place, "arith.trunci")
    if not wide or (steps[place].type, steps[wide[0]].type) != ("i32", "i64"):
        return None
    nudged, shift = with_constant(wide[0], "arith.shrsi", "arith.shrui")
    evened, nudge = with_constant(nudged, "arith.addi")
    pair = operands(evened, "arith.addi")
    if not pair or not 0 < shift <= 32 or nudge != (1 << shift - 1) - 1:
        return None
    quotient, mask = with_constant(pair[1], "arith.andi")
    if mask != 1 or with_constant(quotient, "arith.shrsi") != (pair[0], shift):
        return None
    pairs = [operands(term, "arith.muli") for term in terms(pair[0])]
    is_dot = all(factors and all(map(is_word, factors)) for factors in pairs)
    return RoundedDot(pairs, shift) if is_dot else None
