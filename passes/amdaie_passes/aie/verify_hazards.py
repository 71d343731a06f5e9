"""Check each configuration, and each sequence that is a plain list of instructions, for hazards.

    aiex.npu.sync {...}     // error: no task on this channel will send a token
    aiex.npu.write32 {...}  // warning: a fifth task may find the queue full

Such sequences are written by hand, and may be right for reasons that the waits do not show. So what
is only unproved is a warning. The compiler's own sequences stay symbolic here: they are checked,
strictly, once their sizes are known.
"""

import warnings
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass

from amdaie_passes.aie.translate import configuration, instructions, is_static
from amdaie_passes.control.verify import Hazard, Verifier
from amdaie_passes.diagnostics import OpError, describe
from amdaie_passes.dialects.aie import RuntimeSequenceOp, devices_in
from amdaie_passes.dialects.elements import total_bytes


class UnprovedWarning(UserWarning):
    """A design may be right, but its waits do not prove it."""


class VerifyHazards(ModulePass):
    name = "aie-verify-hazards"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            verifier = Verifier(device.target, configuration(device))
            for sequence in filter(is_static, device.ops_of(RuntimeSequenceOp)):
                sizes = [_size_bytes(argument.type) for argument in sequence.body.block.args]
                _report(sequence, verifier.hazards(instructions(sequence), sizes))


def _size_bytes(argument: Attribute) -> int | None:
    if isinstance(argument, MemRefType) and argument.has_static_shape():
        return total_bytes(argument)
    return None


def _report(sequence: RuntimeSequenceOp, hazards: Sequence[Hazard]) -> None:
    ops = [op for op in sequence.body.ops if not isinstance(op, memref.GetGlobalOp)]

    def origin(hazard: Hazard) -> Operation:
        return sequence if hazard.instruction is None else ops[hazard.instruction]

    for hazard in hazards:
        if hazard.proved:
            raise OpError(origin(hazard), hazard.message)
    # One of each kind is enough: a missing wait tends to show again in every later task.
    for hazard in {hazard.rule: hazard for hazard in reversed(hazards)}.values():
        warnings.warn(describe(origin(hazard), "warning", hazard.message), UnprovedWarning, 1)
