"""Rough sizes and speeds of elementwise tails, for planning before any code exists."""

from collections.abc import Sequence

from amdaie_passes.target.description import Target

BYTES_PER_INSTRUCTION = 6

# Vector instructions for 16 elements. Other ops take `_SIMPLE`.
_SIMPLE = 3
_INSTRUCTIONS = {
    "arith.constant": 0,
    **dict.fromkeys(("arith.shli", "arith.shrsi", "arith.shrui"), 10),
    **dict.fromkeys(("arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"), 6),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui"), 20),
    **dict.fromkeys(("math.round", "math.roundeven", "math.floor", "math.ceil", "math.trunc"), 16),
    "arith.muli": 10,
    "arith.mulf": 12,
    "arith.divf": 40,
    "math.fma": 18,
    "math.exp": 60,
    "math.exp2": 60,
    "math.tanh": 90,
    "math.erf": 90,
    "math.log": 80,
    "math.sqrt": 60,
    "math.rsqrt": 50,
    "math.fpowi": 30,
    "math.powf": 30,
}
_CORRECTLY_ROUNDED = {"arith.addf": 60, "arith.subf": 60, "arith.mulf": 50, "arith.divf": 110}
_LOOP_INSTRUCTIONS = 12


def op_instructions(name: str, exact: bool) -> int:
    """For 16 elements. An `exact` float op must round as IEEE says."""
    return (_INSTRUCTIONS | _CORRECTLY_ROUNDED if exact else _INSTRUCTIONS).get(name, _SIMPLE)


def tail_lanes(target: Target, instructions: int) -> int:
    """How many elements a tail of that many instructions best takes at once."""
    if target.isa == "aie2":
        return 32 if instructions <= 24 else 16
    return 64


def tail_cost(target: Target, op_names: Sequence[str], exact: bool) -> tuple[int, float]:
    """Bytes of program, and modelled cycles for each 16 elements."""
    instructions = sum(op_instructions(name, exact) for name in op_names)
    copies = tail_lanes(target, instructions) // 16
    return (
        instructions + _LOOP_INSTRUCTIONS
    ) * copies * BYTES_PER_INSTRUCTION, 2 + instructions / 3
