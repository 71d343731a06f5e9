"""Generic instructions that a core does not do as the host would."""

from collections.abc import Callable, Mapping

from amdaie_flow.emulator.core.models import floats
from amdaie_flow.emulator.core.models.lanes import Body, Lanes


def _add(body: Body, a: Lanes, b: Lanes) -> Lanes:
    return floats.total([[a], [b]])


def _subtract(body: Body, a: Lanes, b: Lanes) -> Lanes:
    return floats.total([[a], [-b]])


def _multiply_bf16(body: Body, a: Lanes, b: Lanes) -> Lanes:
    return floats.to_bf16(floats.total([[floats.widen(a), floats.widen(b)]]))


def _widen(body: Body, value: Lanes) -> Lanes:
    return floats.widen(value)


GENERIC_MODELS: Mapping[tuple[str, ...], Callable[..., Lanes]] = {
    ("fadd", "float"): _add,
    ("fsub", "float"): _subtract,
    ("fmul", "bfloat"): _multiply_bf16,
    ("fpext", "bfloat", "float"): _widen,
}
"""By opcode, element type and, for a cast, the result's element type."""
