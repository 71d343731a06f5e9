"""Emits the loop of an epilogue, which loads a block, evaluates the body, and stores results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.ir import Operation

from amdaie_flow.codegen.elementwise import support
from amdaie_flow.codegen.elementwise.body import evaluate, scalar_ops
from amdaie_flow.codegen.elementwise.fission import Walk, emit_in_stages
from amdaie_flow.codegen.elementwise.layout import Block, Layout, Strips, body_of
from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS, Lanes
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import grid_loop
from amdaie_passes.diagnostics import OpError

_MOST_WIDE_BYTES = 32768
"""An epilogue whose weighted size is more than this takes 16 lanes, for about half the code."""


def emit(builder: Builder, op: Operation, layout: Layout, addresses: Sequence[Address]) -> None:
    """Emit an elementwise op, given the address of each input and then of each result."""
    body, block = body_of(op), block_for(builder, op, layout)
    assert body.last_op is not None
    yielded = body.last_op.operands

    def compute(block: Block, builder: Builder, places: Sequence[Address]) -> None:
        arguments = layout.load(builder, places, block)
        results = evaluate(body, Lanes(builder, block.lanes), arguments, yielded)
        for at, result in enumerate(results, start=len(places) - len(results)):
            strips = layout.operands[at]
            assert isinstance(strips, Strips)
            strips.store(result, places[at], block)

    strides = [operand.block_strides(block) for operand in layout.operands]
    whole, rest = divmod(layout.columns, block.columns)
    ends = [at + whole * across for at, (across, _) in zip(addresses, strides, strict=True)]
    for trips, starts, part in (
        (whole, addresses, block),
        (min(rest, 1), ends, replace(block, stored_columns=rest)),
    ):
        walks = [Walk(start, *steps) for start, steps in zip(starts, strides, strict=True)]
        grid_trips = trips, layout.rows // block.rows
        if trips and len(yielded) == 1:
            emit_in_stages(builder, walks, *grid_trips, partial(compute, part))
        elif trips:  # One result may overwrite what another has yet to read, so order matters.
            with grid_loop(builder, *grid_trips) as grid:
                compute(part, builder, [grid.walk(*walk) for walk in walks])


def block_for(builder: Builder, op: Operation, layout: Layout) -> Block:
    """Choose what one trip computes. This refuses a body that cores cannot run."""
    size = sum(support.cost(each).program_bytes for each in scalar_ops(op, body_of(op)))
    # 32 bf16 fill a register, and 64 lanes would not leave enough of them.
    lanes = 32 if size * builder.size_weight <= _MOST_WIDE_BYTES else 16
    if layout.is_row_major and layout.columns % LANE_COUNTS[0]:
        return Block(1, LANE_COUNTS[0], LANE_COUNTS[0])
    if (block := layout.block_near(lanes)) is None:
        raise OpError(op, "the epilogue's tile cannot be cut into whole vectors")
    return block
