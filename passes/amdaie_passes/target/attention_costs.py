"""Models the derated cycles of attention's routines, for planning before any code exists.

The figures are fitted to the generated code, and tests hold them within a quarter of it.
"""

from typing import NamedTuple

from amdaie_passes.target.description import Target
from amdaie_passes.target.matmul_costs import KernelCycles, kernel_cycles

_UNPACK_CALL_CYCLES = 90
_UNPACK_BLOCK_CYCLES = 60
_UNPACK_CYCLES = {4: 0.38, 3: 0.74}


class TileCycles(NamedTuple):
    """These give the cycles of one call of a routine that goes over a tile."""

    fixed: float
    per_row: float
    per_element: float
    per_column: float = 0

    def on(self, rows: int, columns: int) -> float:
        edges = rows * self.per_row + columns * self.per_column
        return self.fixed + edges + rows * columns * self.per_element


class AttentionCosts(NamedTuple):
    matmul: KernelCycles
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
    """A core's whole program can be made this small, without a score_mod."""


def attention_costs(target: Target, *, fast: bool) -> AttentionCosts:
    if target.isa == "aie2":
        return AttentionCosts(
            matmul=kernel_cycles(target, "bf16"),
            step=TileCycles(290, 0, 0.99),
            first_step=TileCycles(0, 20.6, 0.25),
            cut_step=TileCycles(58, 0, 0.777, per_column=4.75),
            send=TileCycles(44, 9.6, 0.188),
            merge=TileCycles(60, 64, 0.94),
            ends=TileCycles(167, 13.9, 1.25),
            program_bytes=7200,
            core_bytes=11_000,
        )
    # The exact microkernel has less stack here than in a matmul, and the fast one must transpose V.
    exact = KernelCycles(32, call=114, staging=0.251, columns=16)
    return AttentionCosts(
        matmul=KernelCycles(914, 0.145, 32, call=142) if fast else exact,
        step=TileCycles(183, 0.7, 0.233) if fast else TileCycles(224, 0.9, 0.625),
        first_step=TileCycles(-39, 16.5, 0.126),
        cut_step=TileCycles(56, 0, 0.27, per_column=3.25),
        send=TileCycles(15, 5.6, 0.08),
        merge=TileCycles(40, 32.3, 0.42),
        ends=TileCycles(105, 17.7, 0.416),
        program_bytes=7400 if fast else 8300,
        core_bytes=12_000,
    )


def unpack_cycles(bits: int, rows: int, columns: int, blocks: int) -> float:
    """Both ISAs take about the same time, since their table loads have one width."""
    loops = _UNPACK_CALL_CYCLES + blocks * _UNPACK_BLOCK_CYCLES
    return loops + rows * columns * _UNPACK_CYCLES[bits]
