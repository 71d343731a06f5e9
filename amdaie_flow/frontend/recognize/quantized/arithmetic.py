"""Does MLIR's scalar ops on arrays. An integer is held as its signed value, and a float as f64."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from amdaie_flow.frontend.reading.structured import integer_width
from amdaie_flow.runtime.signature import DTYPES


def _truncated_quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    quotient: np.ndarray = (a - np.fmod(a, b)) // b
    return quotient


def _same(x: np.ndarray) -> np.ndarray:
    return x


_SIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("extsi", "trunci", "index_cast", "sitofp", "extf", "truncf"), _same),
    **dict.fromkeys(("addi", "addf"), operator.add),
    **dict.fromkeys(("subi", "subf"), operator.sub),
    **dict.fromkeys(("muli", "mulf"), operator.mul),
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "divsi": _truncated_quotient,
    "floordivsi": operator.floordiv,
    "remsi": np.fmod,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "select": np.where,
    "negf": operator.neg,
    "divf": operator.truediv,
    "floor": np.floor,
    "fptosi": np.trunc,
    "fptoui": np.trunc,
}
_UNSIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("extui", "index_castui", "uitofp"), _same),
    "shrui": operator.rshift,
    "divui": operator.floordiv,
    "remui": operator.mod,
    "minui": np.minimum,
    "maxui": np.maximum,
}
_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_PREDICATES = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)
_FIRST_UNSIGNED_PREDICATE = 6


def width_of(type_name: str) -> int | None:
    return 64 if type_name == "index" else integer_width(type_name)


def converted(numbers: Any, type_name: str) -> np.ndarray | None:
    """Wraps or rounds them as the type does. It gives None for a type that NumPy lacks."""
    if (width := width_of(type_name)) is not None:
        spare = 64 - width
        return np.asarray(numbers).astype(np.int64) << spare >> spare if spare >= 0 else None
    if type_name not in DTYPES or type_name.startswith("complex"):
        return None
    return np.asarray(numbers).astype(DTYPES[type_name]).astype(np.float64)


def compute(
    name: str, predicate: int | None, types: Sequence[str], operands: Sequence[np.ndarray]
) -> np.ndarray | None:
    """`types` are those of the first operand and of the result. An unknown op gives None."""
    name = name.partition(".")[2]
    function, is_unsigned = _SIGNED.get(name) or _UNSIGNED.get(name), name in _UNSIGNED
    if name == "cmpi" and predicate is not None:
        function, is_unsigned = _PREDICATES[predicate], predicate >= _FIRST_UNSIGNED_PREDICATE
    if function is None:
        return None
    if is_unsigned:
        mask = np.uint64(2 ** (width_of(types[0]) or 0) - 1)
        operands = [each.astype(np.uint64) & mask for each in operands]
    with np.errstate(all="ignore"):
        return converted(function(*operands), types[-1])
