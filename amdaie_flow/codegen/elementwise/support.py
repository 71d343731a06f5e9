"""Which scalar ops the cores can run in a tail, and roughly what each costs.

Ops and types are named as MLIR prints them, so that a caller needs no xDSL object.
"""

from dataclasses import dataclass
from typing import NamedTuple

_FLOATS = ("f32", "bf16")
_INTEGERS = ("i1", "i8", "i16", "i32")
_MAX_EXPONENT = 8


@dataclass(frozen=True)
class ScalarOp:
    """One op in the body of an elementwise `linalg.generic`."""

    name: str
    operand_types: tuple[str, ...]
    result_type: str
    constants: tuple[float | None, ...] = ()
    """For each operand, its value if that is a constant. Empty if none is."""
    feeds_integer: bool = False
    """Whether an integer result of the tail depends on it, so that it must round as IEEE says."""

    @property
    def folds(self) -> bool:
        """Whether it is a constant, or a cast of one. Its users should see a constant."""
        is_cast = self.name in ("arith.truncf", "arith.extf", "arith.trunci", "arith.extsi")
        return self.name == "arith.constant" or (is_cast and self.constant(0) is not None)

    def constant(self, operand: int) -> float | None:
        return self.constants[operand] if self.constants else None


class Cost(NamedTuple):
    program_bytes: int
    cycles: int
    """Modelled, for 16 elements."""


TAIL_OVERHEAD = Cost(program_bytes=400, cycles=4)
"""Of a tail's loops, loads and stores."""

# Vector instructions for 16 elements.
_EXACT = {
    **dict.fromkeys(("arith.addi", "arith.subi", "arith.andi", "arith.ori", "arith.xori"), 3),
    **dict.fromkeys(("arith.minsi", "arith.minui", "arith.maxsi", "arith.maxui"), 2),
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci", "arith.bitcast"), 2),
    **dict.fromkeys(("arith.shli", "arith.shrsi", "arith.shrui"), 30),
    **dict.fromkeys(("arith.cmpi", "arith.select", "math.absi"), 3),
    "arith.muli": 10,
    **dict.fromkeys(("arith.negf", "math.absf", "arith.extf", "arith.truncf"), 2),
    **dict.fromkeys(("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"), 10),
    "arith.cmpf": 12,
    **dict.fromkeys(("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui"), 30),
    **dict.fromkeys(("math.round", "math.roundeven", "math.floor", "math.ceil"), 16),
}
_ROUNDED = {"arith.addf": 60, "arith.subf": 60, "arith.mulf": 70, "arith.divf": 150}
_APPROXIMATE = {
    "arith.addf": 2,
    "arith.subf": 2,
    "arith.mulf": 16,
    "arith.divf": 60,
    "math.fma": 18,
    "math.exp": 70,
    "math.exp2": 60,
    "math.tanh": 100,
    "math.erf": 100,
    "math.log": 100,
    "math.sqrt": 70,
    "math.rsqrt": 60,
    "math.fpowi": 40,
    "math.powf": 40,
}
_BYTES_PER_INSTRUCTION = 6


def refusal(op: ScalarOp) -> str | None:
    """Why the cores cannot run `op`, or None if they can."""
    if op.folds:
        return None
    if op.name not in _EXACT and op.name not in _APPROXIMATE:
        return f"the cores have no vector form of {op.name}"
    is_power = op.name in ("math.fpowi", "math.powf")
    # An exponent never reaches a core, so its type does not matter.
    for type_name in (*op.operand_types[: 1 if is_power else None], op.result_type):
        if type_name not in _FLOATS + _INTEGERS:
            return f"the cores have no {type_name} arithmetic for {op.name}"
    if is_power and not _is_small_exponent(op.constant(1)):
        return f"{op.name} needs a constant whole exponent of at most {_MAX_EXPONENT}"
    if op.feeds_integer and op.name not in _EXACT and op.name not in _ROUNDED:
        return f"{op.name} is approximate on the cores, and an integer result depends on it"
    return None


def cost(op: ScalarOp) -> Cost:
    """An estimate for an op that `refusal` lets through."""
    if op.folds:
        return Cost(_BYTES_PER_INSTRUCTION, 0)
    instructions = (_EXACT | (_ROUNDED if op.feeds_integer else _APPROXIMATE))[op.name]
    return Cost(instructions * _BYTES_PER_INSTRUCTION, (instructions + 1) // 2)


def _is_small_exponent(exponent: float | None) -> bool:
    return exponent is not None and abs(exponent) <= _MAX_EXPONENT and exponent == int(exponent)
