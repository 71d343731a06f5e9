"""Emits the loop of an epilogue, which loads a block, evaluates the body, and stores results."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import bf16
from xdsl.ir import Operation

from amdaie_flow.codegen.elementwise.body import evaluate, scalar_ops
from amdaie_flow.codegen.elementwise.demand import Demand, demands
from amdaie_flow.codegen.elementwise.layout import Block, Layout, Strips, body_of
from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS, Lanes
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import grid_loop
from amdaie_passes.diagnostics import OpError
from amdaie_passes.target.epilogue_costs import epilogue_lanes


def emit(builder: Builder, op: Operation, layout: Layout, addresses: Sequence[Address]) -> None:
    """Emit an elementwise op, given the address of each input and then of each result."""
    body, block = body_of(op), block_for(builder, op, layout)
    assert body.last_op is not None
    yielded = body.last_op.operands

    def compute(places: Sequence[Address], block: Block) -> None:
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
        if trips:
            with grid_loop(builder, trips, layout.rows // block.rows) as grid:
                walks = zip(starts, strides, strict=True)
                compute([grid.walk(start, *steps) for start, steps in walks], part)


def block_for(builder: Builder, op: Operation, layout: Layout) -> Block:
    """Choose what one trip computes. This refuses a body that cores cannot run."""
    body = body_of(op)
    assert body.last_op is not None
    names = [each.name for each in scalar_ops(op, body) if not each.folds]
    is_exact = any(demand >= Demand.QUANTISED for demand in demands(body).values())
    is_narrow = all(type == bf16 for type in body.last_op.operand_types)
    lanes = epilogue_lanes(builder.target, names, is_exact, is_narrow)
    if layout.is_row_major and layout.columns % LANE_COUNTS[0]:
        return Block(1, LANE_COUNTS[0], LANE_COUNTS[0])
    if (block := layout.block_near(lanes)) is None:
        raise OpError(op, "the epilogue's tile cannot be cut into whole vectors")
    return block
