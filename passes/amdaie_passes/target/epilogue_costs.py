"""Estimates the size and speed of elementwise epilogues, for planning before any code exists."""

from collections.abc import Sequence
from typing import NamedTuple

from amdaie_passes.target.description import Target


class Cost(NamedTuple):
    program_bytes: int
    cycles: float
    """They are for 16 elements."""


_SIMPLE = Cost(40, 0.5)

# These are for one copy of an op on 16 lanes, with an f32 result, and an ideal schedule.
_ON_THE_MULTIPLIER = {
    "arith.mulf": Cost(170, 4),
    "arith.divf": Cost(330, 22),
    "math.fma": Cost(210, 9),
    "math.fpowi": Cost(500, 13),
    "math.powf": Cost(500, 13),
    "math.exp": Cost(550, 26),
    "math.exp2": Cost(550, 26),
    "math.tanh": Cost(780, 44),
    "math.erf": Cost(960, 40),
    "math.erfc": Cost(1450, 79),
    "math.log": Cost(640, 46),
    "math.sqrt": Cost(560, 48),
    "math.rsqrt": Cost(500, 44),
}
_CORRECTLY_ROUNDED = {
    "arith.addf": Cost(480, 40),
    "arith.subf": Cost(480, 40),
    "arith.mulf": Cost(370, 20),
    "arith.divf": Cost(860, 70),
}
_OTHERS = {
    **dict.fromkeys(("arith.constant", "arith.extf"), Cost(0, 0)),
    "arith.muli": Cost(120, 4),
    "amdaie.rounded_dot": Cost(200, 7),
    **dict.fromkeys(("arith.shli", "arith.shrsi", "arith.shrui"), Cost(250, 3)),
    **dict.fromkeys(("arith.cmpf", "arith.maximumf", "arith.minimumf"), Cost(90, 2)),
    **dict.fromkeys(("arith.maxnumf", "arith.minnumf"), Cost(130, 4)),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp"), Cost(90, 10)),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), Cost(150, 6)),
    **dict.fromkeys(("math.round", "math.floor", "math.ceil", "math.trunc"), Cost(130, 16)),
    "math.roundeven": Cost(60, 5),
}

_LOOP = Cost(600, 3)
"""The loop with its loads and stores takes this."""
_NARROW_SHARE = 0.45
"""An op on the multiplier takes this share when only bf16 results depend on it."""
_DERATING = {"aie2": 2.7, "aie2p": 2.2}
_PIPELINED_GROWTH = 8.5
"""A long op, as pipelined loops on 32 lanes, has this many times its code."""
_COMPACT_GROWTH = 2
"""A short op has this many, and so has any in one loop on 16 lanes, which is the last resort."""
_MOST_PIPELINED_BYTES = 6144
_SCRATCH_STACK_BYTES = 5120
"""With this much, a long epilogue can be cut into loops that hand their values on."""
_LONG_BYTES = 200


def op_cost(name: str, exact: bool) -> Cost:
    """Cost an op on 16 lanes. An `exact` float op must round as IEEE says."""
    if exact and name in _CORRECTLY_ROUNDED:
        return _CORRECTLY_ROUNDED[name]
    return (_ON_THE_MULTIPLIER | _OTHERS).get(name, _SIMPLE)


def least_epilogue_bytes(op_bytes: int) -> int:
    """Return the size of an epilogue that is compiled for size, given the sum of its ops'."""
    return _LOOP.program_bytes + _COMPACT_GROWTH * op_bytes


def epilogue_cost(target: Target, op_names: Sequence[str], exact: bool, narrow: bool) -> Cost:
    """Cost a whole epilogue, derated. A `narrow` one has only bf16 results."""
    size = cycles = pipelined = 0.0
    for name in op_names:
        is_coarse = narrow and not exact and name in _ON_THE_MULTIPLIER
        share, cost = _NARROW_SHARE if is_coarse else 1, op_cost(name, exact)
        size, cycles = size + share * cost.program_bytes, cycles + share * cost.cycles
        growth = _PIPELINED_GROWTH if cost.program_bytes > _LONG_BYTES else _COMPACT_GROWTH
        pipelined += share * cost.program_bytes * growth
    fastest = min(_LOOP.program_bytes + round(pipelined), _MOST_PIPELINED_BYTES)
    return Cost(
        max(fastest, least_epilogue_bytes(round(size))),
        _LOOP.cycles + cycles * _DERATING[target.isa],
    )


def epilogue_stack_bytes(target: Target, op_names: Sequence[str]) -> int:
    """Return the stack that an epilogue needs, where that is more than usual."""
    is_long = any(op_cost(name, exact=False).program_bytes > _LONG_BYTES for name in op_names)
    return _SCRATCH_STACK_BYTES if is_long else 0
