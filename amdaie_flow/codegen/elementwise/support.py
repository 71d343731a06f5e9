"""Says which scalar ops the cores can run in an epilogue, and how many.

Ops and types are named as MLIR prints them, so that a caller needs no xDSL object.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from amdaie_flow.codegen.elementwise import float_ops, integer_ops
from amdaie_flow.options import Options
from amdaie_passes.target.epilogue_costs import Cost, least_epilogue_bytes, op_cost
from amdaie_passes.target.program_costs import epilogue_room, score_mod_room

FOLDED_CASTS = ("arith.truncf", "arith.extf", "arith.trunci", "arith.extsi")

_TYPES = ("f32", "bf16", "i1", "i8", "i16", "i32", "i64")
_CONVERSIONS = ("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui")
_POWERS = ("math.fpowi", "math.powf")
_MAX_EXPONENT = 8
_EXACT = {
    *FOLDED_CASTS,
    *_CONVERSIONS,
    *("arith.extui", "arith.cmpi", "arith.cmpf", "arith.select", "arith.bitcast"),
    *integer_ops.ARITHMETIC,
    *float_ops.EXACT,
    *float_ops.CORRECTLY_ROUNDED,
}


@dataclass(frozen=True)
class ScalarOp:
    """This describes one op in the body of an elementwise `linalg.generic`."""

    name: str
    operand_types: tuple[str, ...]
    result_type: str
    constants: tuple[float | None, ...] = ()
    """Each operand has its value here if that is a constant. It may be empty if none is."""
    feeds_integer: bool = False
    """An integer result of the epilogue depends on the op, so it must round as IEEE says."""

    @property
    def folds(self) -> bool:
        """Tell whether it is a constant, or a cast of one. Its users should see a constant."""
        is_cast_constant = self.name in FOLDED_CASTS and self.constant(0) is not None
        return self.name == "arith.constant" or is_cast_constant

    def constant(self, operand: int) -> float | None:
        return self.constants[operand] if self.constants else None


def refusal(op: ScalarOp) -> str | None:
    """Return why the cores cannot run `op`, or None if they can."""
    if op.folds:
        return None
    if op.name not in {*_EXACT, *_POWERS, *float_ops.APPROXIMATE}:
        return f"the cores have no vector form of {op.name}"
    types = (*op.operand_types, op.result_type)
    for type_name in types:
        if type_name not in _TYPES or (type_name == "i64" and op.name in _CONVERSIONS):
            return f"the cores have no {op.name} for {type_name}"
    if op.name == "arith.bitcast" and set(types) != {"f32", "i32"}:
        return f"the cores have {op.name} only between f32 and i32"
    if op.name == "arith.fptoui" and op.result_type == "i32":
        return f"the cores have no {op.name} for i32"
    if op.name in _POWERS and not _is_simple_exponent(op.constant(1)):
        return f"{op.name} needs a constant exponent: a half, or whole and at most {_MAX_EXPONENT}"
    if op.name == "amdaie.rounded_dot" and op.constant(-1) not in range(33):
        return f"{op.name} needs a constant shift of at most 32"
    if op.feeds_integer and op.name not in _EXACT:
        return f"{op.name} is approximate on the cores, and an integer result depends on it"
    return None


def body_refusal(
    ops: Sequence[ScalarOp], options: Options, *, is_score_mod: bool = False
) -> str | None:
    """Return why the cores cannot run `ops` beside a matmul, or beside attention, if so."""
    if reason := next(filter(None, map(refusal, ops)), None):
        return reason
    target = options.required_target()
    if is_score_mod:
        room = score_mod_room(target, fast=options.precision == "fast")
    else:
        room = epilogue_room(target)
    if options.epilogue_bytes is not None:
        room = min(room, options.epilogue_bytes)
    is_small = least_epilogue_bytes(sum(cost(op).program_bytes for op in ops)) <= room
    return None if is_small else "the code would not fit a core's program memory"


def cost(op: ScalarOp) -> Cost:
    """Estimate an op that `refusal` lets through."""
    return op_cost("arith.constant" if op.folds else op.name, op.feeds_integer)


def _is_simple_exponent(exponent: float | None) -> bool:
    return exponent is not None and abs(exponent) in (0.5, *range(_MAX_EXPONENT + 1))
