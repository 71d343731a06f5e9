"""Control code as an `aie.runtime_sequence`, still rolled and symbolic in its sizes."""

from collections.abc import Mapping

from xdsl.dialects import func
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.dialects.hal import InterfaceBindingSubspanOp
from amdaie_passes.editing import Importer, erase_with_operands, made_by, ops_in
from amdaie_passes.patterns.polynomial import Polynomial


def lower_control_code(
    code: amdaie.ControlCodeOp,
    kernel: func.FuncOp,
    lowered: Mapping[SSAValue, SSAValue],
    shim_channels: Mapping[SSAValue, str],
) -> aie.RuntimeSequenceOp:
    _drop_waits(code)
    for transfer in ops_in(code, amdaie.NpuDmaCopyOp):
        host, part = transfer.host_side
        if (transfer.target_slice if transfer.target is None else transfer.source_slice).sizes:
            raise OpError(transfer, "only an npu.circular_dma_cpy_nd says how a tile's end walks")
        memory = made_by(host, amdaie.FromMemrefOp, transfer).memref
        ends = amdaie.connection_of(transfer.connection)
        placeholder = ends.source if transfer.target is None else ends.target
        if amdaie.fifo_type(placeholder).level is not amdaie.Level.L3:
            raise OpError(transfer, "the connection does not lead that way to or from the host")
        channel = (ends.source_channels if transfer.target is None else ends.target_channels)[0]
        replacement = amdaie.TransferOp(shim_channels[channel], memory, part)
        replacement.location = transfer.location
        Rewriter.insert_op(replacement, InsertPoint.before(transfer))
        erase_with_operands([transfer])

    arguments = list(code.body.block.args) if code.kernel else _arguments_of(kernel)
    body = Block(arg_types=[argument.type for argument in arguments])
    known = {**lowered, **dict(zip(arguments, body.args, strict=True))}
    importer = Importer(Writer(body), known, outside=_if_lowered)
    for old, new in zip(arguments, body.args, strict=True):
        new.name_hint = old.name_hint
    for op in code.body.ops:
        if not isinstance(op, amdaie.NpuCircularDmaCopyOp | amdaie.EndOp):
            importer.copy(op)
    sequence = aie.RuntimeSequenceOp((code.kernel or kernel.sym_name).data, body)
    sequence.attributes.update(code.attributes)
    sequence.location = code.location
    return sequence


def _drop_waits(code: amdaie.ControlCodeOp) -> None:
    """The schedule chooses its own BDs and waits. It does not order a read and a write, though."""
    if not (waits := ops_in(code, amdaie.NpuDmaWaitOp)):
        return
    is_written: dict[SSAValue, bool] = {}
    for transfer in ops_in(code, amdaie.NpuDmaCopyOp):
        memory = made_by(transfer.host_side[0], amdaie.FromMemrefOp, transfer).memref
        while isinstance(memory.owner, amdaie.StageOp | amdaie.PackOp):
            memory = memory.owner.source
        writes = transfer.target is not None
        if is_written.setdefault(memory, writes) != writes:
            raise OpError(waits[0], "a wait cannot order the reads and writes of one host buffer")
    for wait in waits:
        Rewriter.erase_op(wait)


def _if_lowered(value: SSAValue) -> SSAValue | None:
    return value if isinstance(value.owner, aie.TileOp | aie.BufferOp | aie.LockOp) else None


def _arguments_of(kernel: func.FuncOp) -> list[SSAValue]:
    """A function takes its memory as arguments or, as in IREE, through bindings."""
    bindings = ops_in(kernel, InterfaceBindingSubspanOp)
    for binding in bindings:
        if Polynomial.of(binding.offset or 0) != 0:
            raise OpError(binding, "a binding must start at offset 0")
    bindings.sort(key=lambda op: op.binding.value.data)
    return [*kernel.args, *(binding.result for binding in bindings)]
