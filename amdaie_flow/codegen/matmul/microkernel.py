"""Emits the loops of a register-blocked matmul.

The innermost loop is one basic block: it loads a group of C's blocks, adds the products of a
stretch of k, and stores them. So the loads and stores of C share bundles with the MACs. A longer k
takes several sweeps over C, or else a loop of its own inside, while C stays in the accumulators.
"""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.loops import Loop, counted_loop, grid_loop
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import I32, Value, constant, known_integer
from amdaie_flow.codegen.matmul.axes import Axis
from amdaie_flow.codegen.matmul.blocking import Group, Run, choose_blocking, runs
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
    multiplier, group, repeats = choose_blocking(multipliers)
    builder, blocked = multiplier.builder, multiplier.blocked
    row_runs = runs(blocked.rows.size, group.rows)
    column_runs = runs(blocked.columns.size, group.columns)
    with ExitStack() as loops:
        for axis in blocked.outer:
            loop = loops.enter_context(counted_loop(builder, axis.size))
            operands = operands.walked(loop, axis)
            clear = _on_first_trip(loop, clear) if axis.c == 0 else clear
        for depth in runs(blocked.depth.size // repeats, group.depth):
            with counted_loop(builder, depth.trips) as loop:
                start = operands.moved(blocked.depth, depth.start)
                start = start.walked(loop, blocked.depth.in_steps_of(depth.length))
                clears = _on_first_trip(loop, clear) if depth.start == 0 else _KEEP
                for rows, columns in itertools.product(row_runs, column_runs):
                    _Region(multiplier, rows, depth.length, columns, repeats).emit(start, clears)


class _Region:
    """A region is the part of one sweep over C in which all groups have one shape."""

    def __init__(
        self, multiplier: Multiplier, rows: Run, depth: int, columns: Run, repeats: int
    ) -> None:
        self._multiplier, self._blocked = multiplier, multiplier.blocked
        self._rows, self._columns, self._repeats = rows, columns, repeats
        self._group = Group(rows.length, depth, columns.length)
        self._down = self._blocked.rows.in_steps_of(rows.length)
        self._across = self._blocked.columns.in_steps_of(columns.length)
        self._b_offsets = [
            step * self._blocked.depth.b + column * self._blocked.columns.b
            for step, column in itertools.product(range(depth), range(columns.length))
        ]
        """The group's blocks of B lie here, row by row."""

    def emit(self, operands: Operands, clear: Value) -> None:
        blocked, multiplier = self._blocked, self._multiplier
        start = operands.moved(blocked.rows, self._rows.start)
        start = start.moved(blocked.columns, self._columns.start)
        if not isinstance(multiplier, StagedOuterProductMultiplier):
            self._groups(start, self._columns.trips, clear)
            return
        with counted_loop(multiplier.builder, self._columns.trips) as loop:
            start = start.walked(loop, self._across)
            staged, self._b_offsets = multiplier.stage(start.b, self._b_offsets)
            self._groups(start._replace(b=staged), 1, clear)

    def _groups(self, start: Operands, column_trips: int, clear: Value) -> None:
        """C is given twice, so that one trip's loads need not wait for the last one's stores."""
        with (
            outlined(self._multiplier.builder, [*start, start.c], [clear]) as inner,
            grid_loop(inner.builder, column_trips, self._rows.trips, keeps_order=True) as grid,
        ):
            across, down = ((*axis.strides, axis.c) for axis in (self._across, self._down))
            a, b, old, new = map(grid.walk, inner.addresses, across, down)
            multiplier = self._multiplier.on(inner.builder)
            self._accumulate(multiplier, Operands(a, b, old), new, *inner.scalars)

    def _accumulate(
        self, multiplier: Multiplier, operands: Operands, result: Address, clear: Value
    ) -> None:
        blocked, group, builder = self._blocked, self._group, multiplier.builder
        offsets = {
            (row, column): row * blocked.rows.c + column * blocked.columns.c
            for row, column in itertools.product(range(group.rows), range(group.columns))
        }
        loaded = {at: multiplier.load_accumulator(operands.c + offsets[at]) for at in offsets}
        with counted_loop(builder, self._repeats, keeps_order=True) as loop:
            a, b, _ = operands.walked(loop, blocked.depth.in_steps_of(group.depth))
            clear = _on_first_trip(loop, clear)
            carried = {at: [*map(loop.carry, parts)] for at, parts in loaded.items()}
            accs: _Accumulators = dict(carried)
            for step in range(group.depth):
                a_step = a + step * blocked.depth.a
                a_blocks = [a_step + row * blocked.rows.a for row in range(group.rows)]
                b_offsets = self._b_offsets[step * group.columns :][: group.columns]
                b_blocks = [b + offset for offset in b_offsets]
                _step(multiplier, accs, a_blocks, b_blocks, _KEEP if step else clear)
            for at, parts in carried.items():
                for before, after in zip(parts, accs[at], strict=True):
                    loop.update(before, builder.bitcast(after, before.type))
        for at, offset in offsets.items():
            multiplier.store_accumulator(accs[at], result + offset)


def _step(
    multiplier: Multiplier, accs: _Accumulators, a: list[Address], b: list[Address], clear: Value
) -> None:
    """Multiply each block of `a` by each block of `b`, and accumulate."""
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
