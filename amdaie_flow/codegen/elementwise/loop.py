"""The one loop of a tail: load a block, evaluate the body on it, store the results."""

from collections.abc import Sequence

from xdsl.dialects import linalg
from xdsl.dialects.builtin import bf16

from amdaie_flow.codegen.elementwise.body import evaluate, scalar_ops
from amdaie_flow.codegen.elementwise.layout import read_layout
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import grid_loop
from amdaie_passes.diagnostics import OpError
from amdaie_passes.target.tail_costs import tail_lanes


def emit(builder: Builder, generic: linalg.ops.GenericOp, addresses: Sequence[Address]) -> None:
    """Emit an elementwise `generic`, given the address of each input and then of each result."""
    layout = read_layout(generic)
    ops = [op for op in scalar_ops(generic) if not op.folds]
    is_exact = any(op.feeds_integer for op in ops)
    is_narrow = all(old.type == bf16 for old in generic.body.block.args[len(generic.inputs) :])
    lanes = tail_lanes(builder.target, [op.name for op in ops], is_exact, is_narrow)
    block = layout.block_near(lanes)
    if block is None:
        raise OpError(generic, "the tail's tile cannot be cut into whole vectors")
    with grid_loop(builder, layout.columns // block.columns, layout.rows // block.rows) as grid:
        places = [
            (strips, grid.walk(address, *strips.block_strides(block)))
            for strips, address in zip(layout.operands, addresses, strict=True)
        ]
        arguments = [strips.load(builder, address, block) for strips, address in places]
        results = evaluate(generic.body.block, Lanes(builder, block.lanes), arguments)
        for result, (strips, address) in zip(results, places[len(generic.inputs) :], strict=True):
            strips.store(result, address, block)
