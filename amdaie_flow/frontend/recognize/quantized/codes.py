"""Finds where integer codes lie, and how wide they are.

Models unpack nibbles in many ways. So the unpacking is not matched but tried, on every byte, and
compared with the nibbles. Codes in any other layout, such as eight to an i32, are packed anew.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from amdaie_flow.frontend.reading.folding import constant_of
from amdaie_flow.frontend.reading.formula import Apply, Formula, Steps
from amdaie_flow.frontend.reading.structured import integer_width
from amdaie_flow.frontend.recognize.quantized.elements import Element, leaves
from amdaie_flow.frontend.recognize.quantized.tables import Table, strided

_BYTES = np.arange(-128, 128)
_FIELDS = {
    (4, False): (_BYTES & 15, _BYTES >> 4 & 15),
    (4, True): ((_BYTES & 15 ^ 8) - 8, _BYTES >> 4),
    (8, False): (_BYTES & 255,),
    (8, True): (_BYTES,),
}
"""For each width and signedness, these are the codes in each byte, from its lowest bits."""


@dataclass(frozen=True)
class Layout:
    """Holds the attributes of `amdaie.dequantize` that concern its codes."""

    bits: int
    is_signed: bool
    packed_axis: int | None = None
    high_nibble_first: bool = False


class Codes(NamedTuple):
    layout: Layout
    table: Table
    offset: int
    """The element is the stored code plus this."""


def codes_of(element: Element, shape: tuple[int, int]) -> Codes | None:
    return _as_stored(element, shape) or _packed_anew(element, shape)


def _as_stored(element: Element, shape: tuple[int, int]) -> Codes | None:
    reads = [each for each in leaves(element) if each.known is None]
    places = {(each.homes[0].root, each.homes[0].position.key) for each in reads}
    if len(places) != 1 or reads[0].type != "i8" or (tried := _tried(element)) is None:
        return None
    results, cases = tried
    for (bits, is_signed), fields in _FIELDS.items():
        # Each case must give one field of the byte, and all must add the same to it.
        differences = results[:, None] - np.array(fields)
        matches = (differences == differences[..., :1]).all(-1)
        offsets = np.unique(differences[..., 0][matches])
        if not matches.any(1).all() or len(offsets) != 1 or offsets[0] % 1:
            continue
        is_high = matches.argmax(1)[cases]
        for (root, position), layout in product(reads[0].homes, _layouts(bits, is_signed, is_high)):
            repeats = tuple(1 + (axis == layout.packed_axis) for axis in (0, 1))
            if (strides := position.strides) is not None and strides.repeats == repeats:
                read = strided("i8", root, strides.offset, strides.steps)
                sizes = (-(-size // repeat) for size, repeat in zip(shape, repeats, strict=True))
                return Codes(layout, Table(Formula((read,)), *sizes), int(offsets[0]))
    return None


def _tried(element: Element) -> tuple[np.ndarray, np.ndarray] | None:
    """Gives its value for each case and each byte, and the case of each output or place along K.

    A case is one combination of the known values, such as a shift of 0 or of 4.
    """
    given = {each: each.known for each in leaves(element) if each.known is not None}
    shape = np.broadcast_shapes((1, 1), *(each.shape for each in given.values()))
    if min(shape) > 1:
        return None
    columns = [np.broadcast_to(each, shape).ravel() for each in (np.zeros(()), *given.values())]
    _, firsts, cases = np.unique(columns, return_index=True, return_inverse=True, axis=1)
    found: dict[Element, np.ndarray | None] = {
        each: column[firsts, None] for each, column in zip(given, columns[1:], strict=True)
    }

    def value(step: Element) -> np.ndarray | None:
        if step not in found:
            operands = [each for each in map(value, step.operands) if each is not None]
            is_ready = len(operands) == len(step.operands)
            found[step] = None if not is_ready else step.computed(operands) if operands else _BYTES
        return found[step]

    results = value(element)
    if results is None:
        return None
    return np.broadcast_to(results, (len(firsts), len(_BYTES))), cases.reshape(shape)


def _layouts(bits: int, is_signed: bool, is_high: np.ndarray) -> list[Layout]:
    """`is_high` is one column or one row."""
    if not is_high.any():
        return [Layout(bits, is_signed)]
    order = is_high.ravel()
    alternates = (order[1:] != order[:-1]).all()
    axis = int(is_high.shape[0] == 1)
    return [Layout(bits, is_signed, axis, bool(order[0]))] if alternates else []


def _packed_anew(element: Element, shape: tuple[int, int]) -> Codes | None:
    values = element.possible
    homes = ((root, position.strides) for root, position in element.homes)
    home = next(((root, x) for root, x in homes if x is not None and x.repeats == (1, 1)), None)
    if home is None or values is None or np.any(values % 1) or np.ptp(values.astype(float)) > 255:
        return None
    low, high = int(values[0]), int(values[-1])
    if max(-low, high) >= 2**15:
        return None
    bits = 4 if high - low < 16 else 8
    is_signed = -(2 ** (bits - 1)) <= low < 0 and high < 2 ** (bits - 1)
    offset = 0 if is_signed or (low >= 0 and high < 2**bits) else low
    (root, (start, (across, along), _)), steps = home, Steps()
    per_byte = 2 if bits == 4 and shape[1] % 2 == 0 else 1

    def applied(name: str, left: int, number: int) -> int:
        return steps.add(Apply("i32", name, (left, steps.add(constant_of(number, "i32")))))

    def field(place: int) -> int:
        read = strided(element.type, root, start + place * along, (across, along * per_byte))
        code = applied("arith.subi", _as_i32(steps, steps.add(read)), offset)
        return applied("arith.shli", applied("arith.andi", code, 2**bits - 1), place * bits)

    byte = field(0) if per_byte == 1 else steps.add(Apply("i32", "arith.ori", (field(0), field(1))))
    formula = steps.formula(steps.add(Apply("i8", "arith.trunci", (byte,))))
    layout = Layout(bits, is_signed, 1 if per_byte == 2 else None)
    return Codes(layout, Table(formula, shape[0], shape[1] // per_byte), offset)


def _as_i32(steps: Steps, place: int) -> int:
    if (width := integer_width(steps.all[place].type)) == 32:
        return place
    name = "fptosi" if width is None else "extsi" if width < 32 else "trunci"
    return steps.add(Apply("i32", f"arith.{name}", (place,)))
