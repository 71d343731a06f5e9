"""Emits a linalg op that sums, or takes the maximum of, an elementwise value along each row."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, SSAValue

from amdaie_flow.codegen.elementwise.body import evaluate
from amdaie_flow.codegen.elementwise.layout import Layout, RowValues, body_of
from amdaie_flow.codegen.elementwise.loop import block_for
from amdaie_flow.codegen.elementwise.vector_math.comparison import is_nan
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS, Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.elementwise.vector_math.rows import (
    Combine,
    RunningMax,
    RunningSum,
    larger,
    reduce_rows,
)
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.types import I32, constant
from amdaie_passes.diagnostics import OpError

_WINNING_NAN, _LOSING_NAN = 0x7FFFFFFF, 0xFFFFFFFF


class _Kind(NamedTuple):
    running: type[RunningSum | RunningMax]
    combine: Combine
    identity: int
    nan: int | None = None
    """Every NaN is given these bits, so that `larger` keeps it or drops it."""

    def operand(self, lanes: Lanes, packed: Packed) -> Floats:
        value = Floats(Ints(lanes, 32, packed))
        return value if self.nan is None else Floats(value.bits.where(is_nan(value), self.nan))


_KINDS = {
    "arith.addf": _Kind(RunningSum, operator.add, 0),
    "arith.maximumf": _Kind(RunningMax, larger, _LOSING_NAN, _WINNING_NAN),
    "arith.maxnumf": _Kind(RunningMax, larger, _LOSING_NAN, _LOSING_NAN),
}


def emit(builder: Builder, op: Operation, layout: Layout, addresses: Sequence[Address]) -> None:
    """Combine each result's old values with the reductions of their rows, as linalg does."""
    body = body_of(op)
    kinds, values = zip(*_combiners(op, body), strict=True)
    inputs = len(addresses) - len(kinds)
    block = block_for(builder, op, layout)
    lanes, row_lanes = Lanes(builder, block.lanes), Lanes(builder, max(block.rows, LANE_COUNTS[0]))

    def operands(places: Sequence[Address]) -> list[Floats]:
        arguments = layout.load(builder, places, block)
        results = evaluate(body, lanes, arguments, values)
        return [kind.operand(lanes, each) for kind, each in zip(kinds, results, strict=True)]

    with counted_loop(builder, layout.rows // block.rows) as down:
        strides = [operand.block_strides(block) for operand in layout.operands]
        row = [down.walk(at, stride) for at, (_, stride) in zip(addresses, strides, strict=True)]
        whole, rest = divmod(layout.columns, block.columns)
        partials = [Floats(Ints.constant(lanes, kind.identity)) for kind in kinds]
        if rest:
            ends = [at + whole * stride for at, (stride, _) in zip(row, strides, strict=True)]
            is_inside = Mask(lanes, (constant(I32, 2**rest - 1),))
            partials = [
                Floats(partial.bits.where(is_inside, operand.bits))
                for partial, operand in zip(partials, operands(ends), strict=True)
            ]
        if whole:
            with counted_loop(builder, whole) as across:
                runs = [k.running(across, each) for k, each in zip(kinds, partials, strict=True)]
                places = [across.walk(at, step) for at, (step, _) in zip(row, strides, strict=True)]
                for run, operand in zip(runs, operands(places), strict=True):
                    run.take(operand)
            partials = [run.result() for run in runs]
        for kind, partial, address in zip(kinds, partials, row[inputs:], strict=True):
            partial = _one_strip(partial, block.rows * block.lane_width, kind.combine)
            new = reduce_rows(partial, block.lane_width, kind.combine)
            old = RowValues(32).spread(builder, address, block.rows, 1).cut(VECTOR_BITS)
            old_values = kind.operand(row_lanes, Ints.of(row_lanes, 32, old).packed)
            kind.combine(old_values, new).bits.packed.store_first(address, block.rows, 32)


def _one_strip(partial: Floats, count: int, combine: Combine) -> Floats:
    """Combine the strips of a block, which has `count` lanes in each."""
    while partial.lanes.count > count:
        half = Lanes(partial.lanes.builder, partial.lanes.count // 2)
        parts = partial.bits.packed.deinterleave(half.count * 32)
        partial = combine(*(Floats(Ints(half, 32, part)) for part in parts))
    return partial


def _combiners(op: Operation, body: Block) -> list[tuple[_Kind, SSAValue]]:
    """Return how each result is reduced, and the value that goes into it."""
    assert body.last_op is not None
    results, found = body.last_op.operands, []
    for old, result in zip(body.args[-len(results) :], results, strict=True):
        combiner = old.get_user_of_unique_use()
        if (
            combiner is None
            or combiner is not result.owner
            or combiner.name not in _KINDS
            or old.type != f32
            or not result.has_one_use()
        ):
            raise OpError(op, f"a core reduces rows only in f32, by one of {', '.join(_KINDS)}")
        (value,) = (operand for operand in combiner.operands if operand is not old)
        found.append((_KINDS[combiner.name], value))
    return found
