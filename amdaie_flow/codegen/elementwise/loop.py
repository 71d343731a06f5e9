"""The one loop of a tail: load a block, evaluate the body on it, store the results."""

from collections.abc import Sequence

from xdsl.dialects import linalg
from xdsl.dialects.builtin import bf16

from amdaie_flow.codegen.elementwise.body import evaluate, scalar_ops
from amdaie_flow.codegen.elementwise.demand import Demand, demands
from amdaie_flow.codegen.elementwise.layout import read_layout
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import grid_loop
from amdaie_passes.diagnostics import OpError
from amdaie_passes.target.epilogue_costs import tail_lanes


def emit(builder: Builder, generic: linalg.ops.GenericOp, addresses: Sequence[Address]) -> None:
    """Emit an elementwise `generic`, given the address of each input and then of each result."""
    body, layout = generic.body.block, read_layout(generic)
    names = [op.name for op in scalar_ops(generic) if not op.folds]
    is_exact = any(demand >= Demand.QUANTISED for demand in demands(body).values())
    is_narrow = all(old.type == bf16 for old in body.args[len(generic.inputs) :])
    block = layout.block_near(tail_lanes(builder.target, names, is_exact, is_narrow))
    if block is None:
        raise OpError(generic, "the tail's tile cannot be cut into whole vectors")
    with grid_loop(builder, layout.columns // block.columns, layout.rows // block.rows) as grid:
        places = [
            (strips, grid.walk(address, *strips.block_strides(block)))
            for strips, address in zip(layout.operands, addresses, strict=True)
        ]
        arguments = [strips.load(builder, address, block) for strips, address in places]
        results = evaluate(body, Lanes(builder, block.lanes), arguments)
        for result, (strips, address) in zip(results, places[len(generic.inputs) :], strict=True):
            strips.store(result, address, block)
