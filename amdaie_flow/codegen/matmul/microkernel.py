"""Emits the loops of a register-blocked matmul.

The innermost loop is one basic block: it loads a group of C's blocks, adds the products of a
stretch of k, and stores them. So the loads and stores of C share bundles with the MACs, which they
could not if k had a loop of its own. A longer k takes several sweeps over C, unless
C is bf16, which would round after each.
"""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.loops import Loop, counted_loop, grid_loop
from amdaie_flow.codegen.llvm.types import I32, Value, constant, known_integer
from amdaie_flow.codegen.matmul.axes import Axis
from amdaie_flow.codegen.matmul.blocking import Blocking, Group, Run, choose_blocking, runs
from amdaie_flow.codegen.matmul.emulated_bf16 import StagedOuterProductMultiplier
from amdaie_flow.codegen.matmul.multiplier import Multiplier, Registers

_KEEP = constant(I32, 0)

_Accumulators = dict[tuple[int, int], Registers]


class Operands(NamedTuple):
    a: Address
    b: Address
    c: Address

    def moved(self, axis: Axis, count: int) -> "Operands":
        return Operands(self.a + count * axis.a, self.b + count * axis.b, self.c + count * axis.c)

    def walked(self, loop: Loop, axis: Axis) -> "Operands":
        return Operands(*map(loop.walk, self, axis.strides))


def emit_matmul(multipliers: Sequence[Multiplier], operands: Operands, clear: Value) -> None:
    """Emit C += A * B or, if the i32 `clear` is 1, C = A * B, by the best of `multipliers`."""
    _MicroKernel(choose_blocking(multipliers)).emit(operands, clear)


class _MicroKernel:
    def __init__(self, blocking: Blocking) -> None:
        self._multiplier, self._group, self._repeats = blocking
        self._builder, self._blocked = self._multiplier.builder, self._multiplier.blocked

    def emit(self, operands: Operands, clear: Value) -> None:
        with ExitStack() as loops:
            for axis in self._blocked.outer:
                loop = loops.enter_context(counted_loop(self._builder, axis.size))
                operands = operands.walked(loop, axis)
                clear = _on_first_trip(loop, clear) if axis.c == 0 else clear
            self._sweep(operands, clear)

    def _sweep(self, operands: Operands, clear: Value) -> None:
        blocked, group = self._blocked, self._group
        row_runs = runs(blocked.rows.size, group.rows)
        column_runs = runs(blocked.columns.size, group.columns)
        for depth in runs(blocked.depth.size // self._repeats, group.depth):
            with counted_loop(self._builder, depth.trips) as loop:
                start = operands.moved(blocked.depth, depth.start)
                start = start.walked(loop, blocked.depth.in_steps_of(depth.length))
                clears = _on_first_trip(loop, clear) if depth.start == 0 else _KEEP
                for rows, columns in itertools.product(row_runs, column_runs):
                    self._region(start, rows, depth.length, columns, clears)

    def _region(
        self, operands: Operands, rows: Run, depth: int, columns: Run, clear: Value
    ) -> None:
        builder, blocked = self._builder, self._blocked
        group = Group(rows.length, depth, columns.length)
        start = operands.moved(blocked.rows, rows.start).moved(blocked.columns, columns.start)
        down = blocked.rows.in_steps_of(group.rows)
        across = blocked.columns.in_steps_of(group.columns)
        b_offsets = [
            step * blocked.depth.b + column * blocked.columns.b
            for step, column in itertools.product(range(group.depth), range(group.columns))
        ]
        if not isinstance(self._multiplier, StagedOuterProductMultiplier):
            with grid_loop(builder, columns.trips, rows.trips) as grid:
                here = Operands(*map(grid.walk, start, across.strides, down.strides))
                self._accumulate(group, here, b_offsets, clear)
            return
        with counted_loop(builder, columns.trips) as outer:
            start = start.walked(outer, across)
            staged, b_offsets = self._multiplier.stage(start.b, b_offsets)
            with counted_loop(builder, rows.trips) as inner:
                self._accumulate(
                    group, start._replace(b=staged).walked(inner, down), b_offsets, clear
                )

    def _accumulate(
        self, group: Group, operands: Operands, b_offsets: list[int], clear: Value
    ) -> None:
        """`b_offsets` has one for each block of B in the group, row by row."""
        blocked = self._blocked
        places = {
            (row, column): operands.c + row * blocked.rows.c + column * blocked.columns.c
            for row, column in itertools.product(range(group.rows), range(group.columns))
        }
        loaded = {at: self._multiplier.load_accumulator(address) for at, address in places.items()}
        with counted_loop(self._builder, self._repeats) as loop:
            a, b, _ = operands.walked(loop, blocked.depth.in_steps_of(group.depth))
            clear = _on_first_trip(loop, clear)
            carried = {at: [*map(loop.carry, parts)] for at, parts in loaded.items()}
            accs: _Accumulators = dict(carried)
            for step in range(group.depth):
                a_step = a + step * blocked.depth.a
                a_blocks = [a_step + row * blocked.rows.a for row in range(group.rows)]
                b_blocks = [b + each for each in b_offsets[step * group.columns :][: group.columns]]
                self._step(accs, a_blocks, b_blocks, _KEEP if step else clear)
            for at, parts in carried.items():
                for before, after in zip(parts, accs[at], strict=True):
                    loop.update(before, self._builder.bitcast(after, before.type))
        for at, address in places.items():
            self._multiplier.store_accumulator(accs[at], address)

    def _step(self, accs: _Accumulators, a: list[Address], b: list[Address], clear: Value) -> None:
        """Multiply each block of `a` by each block of `b`, and accumulate."""
        multiplier = self._multiplier
        a_operands, b_operands = [*map(multiplier.a_operands, a)], [*map(multiplier.b_operands, b)]
        for turn in range(multiplier.turns):
            # Each operand is made just before its first use, to keep few of them alive.
            rights: list[Registers] = []
            for row, operands in enumerate(a_operands):
                left = next(operands)
                for column in range(len(b)):
                    if row == 0:
                        rights.append(next(b_operands[column]))
                    accs[row, column] = multiplier.accumulate(
                        accs[row, column], left, rights[column], _KEEP if turn else clear
                    )


def _on_first_trip(loop: Loop, clear: Value) -> Value:
    if known_integer(clear) == 0:
        return clear
    carried = loop.carry(clear)
    loop.update(carried, _KEEP)
    return carried
