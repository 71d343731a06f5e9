"""Issue slots, latencies and registers, from Peano's instruction and schedule tables."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from amdaie_flow.emulator.core.models.table import Unit


class Slot(Enum):
    LDA = auto()
    LDB = auto()
    LOAD = auto()
    """Either of the two above."""
    ST = auto()
    MV = auto()
    VEC = auto()
    ALU = auto()


class File(Enum):
    VECTOR = auto()
    ACCUMULATOR = auto()


class Cost(NamedTuple):
    slot: Slot
    latency: int
    issues: int = 1
    """It holds the slot for this many cycles."""


@dataclass(eq=False)
class Op:
    """A machine instruction, or without a cost a value that is there when the block starts."""

    cost: Cost | None
    inputs: list["Op"] = field(default_factory=list)
    file: File | None = None
    """Where the result lives, unless it is a scalar."""
    bits: int = 0
    gaps: dict["Op", int] = field(default_factory=dict)
    """For each accumulator that it reads, how soon it can follow a MAC that wrote it."""


class Isa(NamedTuple):
    register_bits: dict[File, int]
    accumulation_gap: dict[Unit, int]
    """Dependent ops on one accumulator are this many cycles apart, since it is read late."""
    least_result_bits: int
    """A MAC writes this much of the accumulator file, however few lanes it has."""


ISAS = {
    "aie2": Isa(
        {File.VECTOR: 12 * 512, File.ACCUMULATOR: 9 * 1024},
        {Unit.INTEGER_MAC: 2, Unit.FLOAT_MAC: 4},
        least_result_bits=512,
    ),
    "aie2p": Isa(
        {File.VECTOR: 12 * 512, File.ACCUMULATOR: 5 * 2048},
        {Unit.INTEGER_MAC: 3, Unit.FLOAT_MAC: 3},
        least_result_bits=2048,
    ),
}

MOVE_BITS = 512
LOAD_LATENCY = 7
MOVE = Cost(Slot.MV, 2)
SCALAR = Cost(Slot.ALU, 1)
SCALAR_MULTIPLY = Cost(Slot.ALU, 2)
POINTER_STEP = Cost(Slot.LOAD, 1)
CLEAR = Cost(Slot.VEC, 5)
JUMP = Cost(Slot.ALU, 6)
"""This includes its five delay slots."""
NARROW_STORE = Cost(Slot.ST, 1, issues=7)
XOR_MOVES = 5
LOOP_SETUP = 3
"""A hardware loop's count, start and end."""
LIBRARY_CALL = Cost(Slot.ALU, 1, issues=50)
"""An estimate for division and scalar floats: 32 steps of division, a call and a return."""

UNITS = {
    Unit.MOVE: MOVE,
    Unit.UPS: Cost(Slot.MV, 3),
    Unit.SRS: Cost(Slot.ST, 4),
    Unit.TO_F32: Cost(Slot.MV, 2),
    Unit.TO_BF16: Cost(Slot.ST, 2),
    Unit.TO_I32: Cost(Slot.ST, 2),
    Unit.TO_BFP16: Cost(Slot.ST, 4),
    Unit.UNPACK: Cost(Slot.LDB, 7),
    Unit.GATHER: Cost(Slot.LDB, 7),
    Unit.INTEGER_MAC: Cost(Slot.VEC, 5),
    Unit.FLOAT_MAC: Cost(Slot.VEC, 6),
    Unit.SCALAR: SCALAR,
    Unit.SCALAR_FLOAT: Cost(Slot.ALU, 4),  # An estimate.
    Unit.LOCK: Cost(Slot.ALU, 4),  # An estimate.
    Unit.CASCADE_GET: Cost(Slot.LDA, 2),
    Unit.CASCADE_PUT: Cost(Slot.ST, 1),
}
FOLDED_INTO_LOADS = {
    Unit.TO_F32: Cost(Slot.LDA, 7),
    Unit.UPS: Cost(Slot.LDA, 9),
    Unit.UNPACK: Cost(Slot.LDB, 7),
}
FOLDED_INTO_STORES = (Unit.SRS, Unit.TO_BF16)
