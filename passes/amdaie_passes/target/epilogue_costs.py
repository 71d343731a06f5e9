"""Estimates the size and speed of elementwise epilogues, for planning before any code exists."""

from collections.abc import Sequence
from typing import NamedTuple

from amdaie_passes.target.description import Target


class Cost(NamedTuple):
    program_bytes: int
    cycles: float
    """They are modelled, for 16 elements."""


_LOOP_BYTES = 100
_LOADS_AND_STORES = Cost(50, 1)
_SIMPLE = Cost(40, 0.5)

# On 16 lanes. Sizes are for an f32 result, which takes the most code, and cycles for a bf16 one.
_ON_THE_MULTIPLIER = {
    "arith.mulf": Cost(170, 2),
    "arith.divf": Cost(330, 10),
    "math.fma": Cost(210, 4),
    "math.fpowi": Cost(500, 6),
    "math.powf": Cost(500, 6),
    "math.exp": Cost(550, 12),
    "math.exp2": Cost(550, 12),
    "math.tanh": Cost(780, 20),
    "math.erf": Cost(960, 18),
    "math.erfc": Cost(1450, 36),
    "math.log": Cost(640, 21),
    "math.sqrt": Cost(560, 22),
    "math.rsqrt": Cost(500, 20),
}
_CORRECTLY_ROUNDED = {
    "arith.addf": Cost(480, 40),
    "arith.subf": Cost(480, 40),
    "arith.mulf": Cost(370, 20),
    "arith.divf": Cost(860, 70),
}
_OTHERS = {
    "arith.constant": Cost(0, 0),
    "arith.muli": Cost(120, 4),
    **dict.fromkeys(("arith.shli", "arith.shrsi", "arith.shrui"), Cost(250, 3)),
    **dict.fromkeys(("arith.cmpf", "arith.maximumf", "arith.minimumf"), Cost(90, 2)),
    **dict.fromkeys(("arith.maxnumf", "arith.minnumf"), Cost(130, 4)),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp"), Cost(90, 10)),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), Cost(150, 6)),
    **dict.fromkeys(("math.round", "math.floor", "math.ceil", "math.trunc"), Cost(130, 16)),
    "math.roundeven": Cost(60, 5),
}

_SHORT_EPILOGUE_BYTES = 400
_MOST_WIDE_BYTES = 4096
_WIDE_STACK_BYTES = 3072
_NARROW_SHARE = 0.45
"""An op on the multiplier needs this share of its code when only bf16 results depend on it."""
_WIDE_GROWTH = 1 / 3
"""An op on aie2p's multiplier grows by this for each further 16 lanes: only its moves repeat."""


def op_cost(name: str, exact: bool) -> Cost:
    """Cost an op on 16 lanes. An `exact` float op must round as IEEE says."""
    if exact and name in _CORRECTLY_ROUNDED:
        return _CORRECTLY_ROUNDED[name]
    return (_ON_THE_MULTIPLIER | _OTHERS).get(name, _SIMPLE)


def epilogue_cost(target: Target, op_names: Sequence[str], exact: bool, narrow: bool) -> Cost:
    """Cost a whole epilogue, with its loads and stores. A `narrow` one has only bf16 results."""
    return _best(target, op_names, exact, narrow)[1]


def epilogue_lanes(target: Target, op_names: Sequence[str], exact: bool, narrow: bool) -> int:
    """Choose how many elements an epilogue takes at once. More lanes need more code."""
    return _best(target, op_names, exact, narrow)[0]


def epilogue_stack_bytes(target: Target, op_names: Sequence[str]) -> int:
    """Return the stack that an epilogue needs, where that is more than usual."""
    has_functions = any(name.startswith("math.") for name in _wide_ops(target, set(op_names)))
    return _WIDE_STACK_BYTES if has_functions else 0


def _wide_ops(target: Target, names: set[str]) -> set[str]:
    """Return the ops that can work on more than 16 lanes at once."""
    return names & set(_ON_THE_MULTIPLIER) if target.isa == "aie2p" else set()


def _best(target: Target, names: Sequence[str], exact: bool, narrow: bool) -> tuple[int, Cost]:
    multiplying = set() if exact else set(names) & set(_ON_THE_MULTIPLIER)
    wide = _wide_ops(target, multiplying)

    def cost_on(lanes: int) -> Cost:
        copies = lanes // 16
        size, cycles = float(_LOADS_AND_STORES.program_bytes * copies), _LOADS_AND_STORES.cycles
        for name in names:
            cost = op_cost(name, exact)
            growth = 1 + (copies - 1) * _WIDE_GROWTH if name in wide else copies
            share = _NARROW_SHARE if narrow and name in multiplying else 1
            size += cost.program_bytes * growth * share
            cycles += cost.cycles * growth / copies
        return Cost(_LOOP_BYTES + round(size), cycles)

    for lanes in (64, 32) if wide else ():
        if cost_on(lanes).program_bytes <= _MOST_WIDE_BYTES:
            return lanes, cost_on(lanes)
    lanes = (
        32 if cost_on(16).program_bytes <= _SHORT_EPILOGUE_BYTES else 16
    )  # 32 bf16 fill a register.
    return lanes, cost_on(lanes)
