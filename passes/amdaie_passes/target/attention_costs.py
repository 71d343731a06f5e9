"""Models the cycles of the routines on attention's cores, for planning before any code exists.

The figures are fitted to the generated code, and tests hold them within a quarter of it.
"""

from typing import NamedTuple

from amdaie_passes.target.description import Target

UNPACK_BYTES = 2400
"""Unpacking takes at most this much program."""
_UNPACK_CYCLES = {4: 0.74, 3: 0.58}


class TileCycles(NamedTuple):
    """These give the cycles of one call of a routine that goes over a tile."""

    fixed: float
    per_row: float
    per_element: float
    per_column: float = 0

    def on(self, rows: int, columns: int) -> float:
        edges = rows * self.per_row + columns * self.per_column
        return self.fixed + edges + rows * columns * self.per_element


class MatmulCycles(NamedTuple):
    """Attention's tiles are too small to hide the work on each operand behind the MACs."""

    fixed: float
    per_mac: float
    per_left: float
    per_right: float
    per_result: float

    def on(self, m: int, k: int, n: int) -> float:
        operands = m * k * self.per_left + k * n * self.per_right + m * n * self.per_result
        return self.fixed + m * k * n * self.per_mac + operands


class AttentionCosts(NamedTuple):
    matmul: MatmulCycles
    step: TileCycles
    """This and the next two go over the scores."""
    first_step: TileCycles
    """The first step on a tile of queries takes this besides."""
    cut_step: TileCycles
    """A step takes this besides if some scores are unseen."""
    send: TileCycles
    """This and the next two go over the accumulator."""
    merge: TileCycles
    ends: TileCycles
    """This covers reset, invert and normalize."""
    program_bytes: int
    """The six softmax ops take at most this much."""
    core_bytes: int
    """A core's whole program takes about this much, without a score_mod."""


_AIE2 = AttentionCosts(
    matmul=MatmulCycles(80, 1 / 141, 0, 0.006, 0.008),
    step=TileCycles(120, 0.5, 0.39),
    first_step=TileCycles(-9, 14, 0.122),
    cut_step=TileCycles(30, 0, 0.188, per_column=6.5),
    send=TileCycles(9, 7, 0.063),
    merge=TileCycles(9, 32, 0.375),
    ends=TileCycles(120, 4, 0.437),
    program_bytes=3200,
    core_bytes=10_000,
)
_AIE2P = AttentionCosts(
    matmul=MatmulCycles(0, 1 / 76, 0.19, 0.19, 0.04),
    step=TileCycles(113, 0.5, 0.268),
    first_step=TileCycles(-10, 10.5, 0.121),
    cut_step=TileCycles(28, 0, 0.188, per_column=3.1),
    send=TileCycles(8, 4.3, 0.063),
    merge=TileCycles(8, 16.5, 0.188),
    ends=TileCycles(137, 7.4, 0.219),
    program_bytes=4300,
    core_bytes=12_000,
)
_AIE2P_FAST = _AIE2P._replace(
    matmul=MatmulCycles(31, 1 / 590, 0.008, 0.012, 0.061), step=TileCycles(101, 0.4, 0.119)
)


def attention_costs(target: Target, *, fast: bool) -> AttentionCosts:
    return {"aie2": _AIE2, "aie2p": _AIE2P_FAST if fast else _AIE2P}[target.isa]


def unpack_cycles(bits: int, rows: int, columns: int) -> float:
    """Both ISAs take the same time, since their selects have one width."""
    return rows * columns * _UNPACK_CYCLES[bits]
