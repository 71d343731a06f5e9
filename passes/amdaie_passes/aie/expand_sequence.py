"""Write out the instructions of each runtime sequence whose sizes are all known.

    amdaie.npu.submissions {                 ->    aiex.npu.blockwrite     // parameters, BDs
      amdaie.npu.start(...)                        aiex.npu.address_patch
      scf.for { amdaie.npu.transfer ... }          aiex.npu.write32        // locks, queues
    }                                              aiex.npu.sync

This is the form that AMD's tools take. It has lost what the host must stage, so the pipeline keeps
the symbolic form, and makes this one for `--artifacts`.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i8
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from amdaie_passes.aie.transfer_program import transfer_program
from amdaie_passes.aie.translate import instruction_ops, is_static
from amdaie_passes.building import memref_type, static_layout, type_of
from amdaie_passes.control.schedule import Schedule, schedule
from amdaie_passes.diagnostics import blaming, remark
from amdaie_passes.dialects import aie
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.editing import ops_in


class ExpandSequences(ModulePass):
    name = "amdaie-expand-control-code"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for sequence in ops_in(op, aie.RuntimeSequenceOp):
            if is_static(sequence):
                continue
            if (made := static_schedule(sequence)) is None:
                remark(sequence, "not expanded: a size is known only at run time")
                continue
            buffers = [memref_type(i8, [size], Level.L3) for size in made.buffer_sizes]
            expanded = aie.RuntimeSequenceOp(sequence.sym_name.data, Block(arg_types=buffers))
            Rewriter.replace_op(sequence, expanded)
            stream = [instruction for each in made.submissions for instruction in each]
            expanded.body.block.add_ops(instruction_ops(expanded, stream))


def static_schedule(sequence: aie.RuntimeSequenceOp) -> Schedule | None:
    """Return None unless the types tell the arguments' whole layouts, and no value matters."""
    arguments = sequence.body.block.args
    layouts = [layout for argument in arguments if (layout := static_layout(type_of(argument)))]
    if len(layouts) < len(arguments):
        return None
    program = transfer_program(sequence)
    if program.loaded_arguments:
        return None
    with blaming(sequence, f"@{sequence.sym_name.data}"):
        return schedule(program, aie.DeviceOp.around(sequence).target, layouts)
