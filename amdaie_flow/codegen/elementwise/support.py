"""Which scalar ops the cores can run in a tail, and roughly what each costs.

Ops and types are named as MLIR prints them, so that a caller needs no xDSL object.
"""

from dataclasses import dataclass

from amdaie_flow.codegen.elementwise import float_ops, integer_ops
from amdaie_passes.target.epilogue_costs import Cost, op_cost

FOLDED_CASTS = ("arith.truncf", "arith.extf", "arith.trunci", "arith.extsi")

_TYPES = ("f32", "bf16", "i1", "i8", "i16", "i32", "i64")
_CONVERSIONS = ("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui")
_POWERS = ("math.fpowi", "math.powf")
_MAX_EXPONENT = 8
_EXACT = {
    *FOLDED_CASTS,
    *_CONVERSIONS,
    *("arith.extui", "arith.cmpi", "arith.cmpf", "arith.select"),
    *integer_ops.ARITHMETIC,
    *float_ops.EXACT,
    *float_ops.CORRECTLY_ROUNDED,
}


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
        is_cast_constant = self.name in FOLDED_CASTS and self.constant(0) is not None
        return self.name == "arith.constant" or is_cast_constant

    def constant(self, operand: int) -> float | None:
        return self.constants[operand] if self.constants else None


def refusal(op: ScalarOp) -> str | None:
    """Why the cores cannot run `op`, or None if they can."""
    if op.folds:
        return None
    if op.name not in {*_EXACT, *_POWERS, *float_ops.APPROXIMATE}:
        return f"the cores have no vector form of {op.name}"
    types = (*op.operand_types, op.result_type)
    for type_name in types:
        if type_name not in _TYPES or (type_name == "i64" and op.name in _CONVERSIONS):
            return f"the cores have no {op.name} for {type_name}"
    if op.name == "arith.fptoui" and op.result_type == "i32":
        return f"the cores have no {op.name} for i32"
    if op.name in _POWERS and not _is_simple_exponent(op.constant(1)):
        return f"{op.name} needs a constant exponent: a half, or whole and at most {_MAX_EXPONENT}"
    if op.feeds_integer and op.name not in _EXACT:
        return f"{op.name} is approximate on the cores, and an integer result depends on it"
    return None


def cost(op: ScalarOp) -> Cost:
    """An estimate for an op that `refusal` lets through."""
    return op_cost("arith.constant" if op.folds else op.name, op.feeds_integer)


def _is_simple_exponent(exponent: float | None) -> bool:
    return exponent is not None and abs(exponent) in (0.5, *range(_MAX_EXPONENT + 1))
