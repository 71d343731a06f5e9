"""The loops of a register-blocked product.

The innermost loop is one basic block: it loads a group of C's blocks, adds the products of a
stretch of k, and stores them. So the loads and stores of C share bundles with the MACs, which they
could not if k had a loop of its own. A longer k takes several passes over C.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import Loop, counted_loop, grid_loop
from amdaie_flow.codegen.llvm.types import BF16, F32, I32, Value, bits_of, constant, known_integer
from amdaie_flow.codegen.matmul import emulated_bf16
from amdaie_flow.codegen.matmul.blocking import Group, Run, choose_group, runs
from amdaie_flow.codegen.matmul.multiplier import Multiplier, Registers
from amdaie_flow.codegen.matmul.native import native_multiplier
from amdaie_flow.codegen.matmul.product import Axis, Product, in_blocks

_KEEP = constant(I32, 0)


class Operands(NamedTuple):
    a: Address
    b: Address
    c: Address

    def moved(self, axis: Axis, count: int) -> "Operands":
        return Operands(self.a + count * axis.a, self.b + count * axis.b, self.c + count * axis.c)

    def walked(self, loop: Loop, axis: Axis) -> "Operands":
        return Operands(*map(loop.walk, self, (axis.a, axis.b, axis.c)))


def multiplier_for(builder: Builder, product: Product) -> Multiplier | None:
    """None if the operands are not in blocks that this core multiplies."""
    operand, result = product.operand_type, product.result_type
    if (operand == BF16) != (result in (BF16, F32)) or bits_of(result) < bits_of(operand):
        return None
    if native := native_multiplier(builder.target.isa, operand):
        kind, block = native
        blocked = in_blocks(product, block)
        return kind(builder, blocked) if blocked else None
    if operand != BF16:
        return None
    if blocked := in_blocks(product, emulated_bf16.BLOCK):
        if product.allows_block_float:
            return emulated_bf16.BlockFloatMultiplier(builder, blocked)
        return emulated_bf16.OuterProductMultiplier(builder, blocked)
    blocked = in_blocks(product, emulated_bf16.HALF_BLOCK)
    if blocked and blocked.rows.size % 2 == 0 and not blocked.a_is_transposed:
        return emulated_bf16.OuterProductMultiplier(builder, blocked)
    return None


def emit_product(multiplier: Multiplier, operands: Operands, clear: Value) -> None:
    """C += A * B or, if the i32 `clear` is 1, C = A * B."""
    _emit_outer(multiplier, multiplier.blocked.outer, operands, clear)


def _emit_outer(
    multiplier: Multiplier, axes: Sequence[Axis], operands: Operands, clear: Value
) -> None:
    if not axes:
        _emit_passes(multiplier, operands, clear)
        return
    with counted_loop(multiplier.builder, axes[0].size) as loop:
        if axes[0].c == 0:
            clear = _on_first_trip(loop, clear)
        _emit_outer(multiplier, axes[1:], operands.walked(loop, axes[0]), clear)


def _emit_passes(multiplier: Multiplier, operands: Operands, clear: Value) -> None:
    blocked, group = multiplier.blocked, choose_group(multiplier)
    row_runs = runs(blocked.rows.size, group.rows)
    column_runs = runs(blocked.columns.size, group.columns)
    for depth in runs(blocked.depth.size, group.depth):
        with counted_loop(multiplier.builder, depth.trips) as loop:
            start = operands.moved(blocked.depth, depth.start)
            start = start.walked(loop, blocked.depth.in_steps_of(depth.length))
            clears = _on_first_trip(loop, clear) if depth.start == 0 else _KEEP
            for rows, columns in itertools.product(row_runs, column_runs):
                _emit_region(multiplier, start, rows, depth.length, columns, clears)


def _emit_region(
    multiplier: Multiplier, operands: Operands, rows: Run, depth: int, columns: Run, clear: Value
) -> None:
    blocked = multiplier.blocked
    start = operands.moved(blocked.rows, rows.start).moved(blocked.columns, columns.start)
    down, across = (
        blocked.rows.in_steps_of(rows.length),
        blocked.columns.in_steps_of(columns.length),
    )
    with grid_loop(multiplier.builder, columns.trips, rows.trips) as grid:
        here = Operands(
            grid.walk(start.a, across.a, down.a),
            grid.walk(start.b, across.b, down.b),
            grid.walk(start.c, across.c, down.c),
        )
        _emit_group(multiplier, here, Group(rows.length, depth, columns.length), clear)


def _emit_group(multiplier: Multiplier, operands: Operands, group: Group, clear: Value) -> None:
    blocked = multiplier.blocked
    rows, columns = range(group.rows), range(group.columns)
    places = {
        (row, column): operands.c + row * blocked.rows.c + column * blocked.columns.c
        for row in rows
        for column in columns
    }
    sums = {position: multiplier.load_sums(address) for position, address in places.items()}
    for step in range(group.depth):
        a, b, _ = operands.moved(blocked.depth, step)
        a_operands = [multiplier.a_operands(a + row * blocked.rows.a) for row in rows]
        b_operands = [multiplier.b_operands(b + column * blocked.columns.b) for column in columns]
        for _ in range(multiplier.turns):
            # Each operand is made just before its first use, to keep few of them alive.
            lefts: dict[int, Registers] = {}
            rights: dict[int, Registers] = {}
            for row, column in places:
                left = lefts.get(row) or lefts.setdefault(row, next(a_operands[row]))
                right = rights.get(column) or rights.setdefault(column, next(b_operands[column]))
                sums[row, column] = multiplier.accumulate(sums[row, column], left, right, clear)
            clear = _KEEP
    for position, address in places.items():
        multiplier.store_sums(sums[position], address)


def _on_first_trip(loop: Loop, clear: Value) -> Value:
    if known_integer(clear) == 0:
        return clear
    carried = loop.carry(clear)
    loop.update(carried, _KEEP)
    return carried
