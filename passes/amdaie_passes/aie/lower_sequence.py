"""Turn a runtime sequence's transfers, waits and parameters into firmware instructions.

aiex.npu.dma_memcpy_nd(%x[...]) {id = 1, metadata = @out}  ->  aiex.npu.blockwrite    // BD 1
                                                               aiex.npu.address_patch
                                                               aiex.npu.maskwrite32   // token id
                                                               aiex.npu.write32       // queue
aiex.npu.dma_wait {symbol = @out}                          ->  aiex.npu.sync
"""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, SymbolRefAttr
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.aie.resources import bd_id_of, blaming, channel_of, controller_id_of, named
from amdaie_passes.aie.translate import descriptors
from amdaie_passes.aie.translate.device import lock_write
from amdaie_passes.aie.translate.sequence import InstructionBuilder, buffer_address, instruction
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, aiex
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor
from amdaie_passes.target.switch import PACKET_IDS

_WALKED_DIMENSIONS = 3
"""In a sequence, a fourth dimension is the BD's iteration: it takes a step each time it runs."""


class LowerSequence(ModulePass):
    name = "aie-lower-sequence"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in aie.devices_in(op):
            for sequence in list(device.ops_of(aie.RuntimeSequenceOp)):
                _lower_sequence(device, sequence)


def _lower_sequence(device: aie.DeviceOp, sequence: aie.RuntimeSequenceOp) -> None:
    builder = InstructionBuilder(sequence)
    lowered = []
    for op in list(sequence.walk()):
        if (stream := _lower(device, op)) is not None:
            for new in builder.ops(stream):
                new.location = op.location
                Rewriter.insert_op(new, InsertPoint.before(op))
            lowered.append(op)
    for op in reversed(lowered):
        Rewriter.erase_op(op)
    for op in list(sequence.walk()):
        if isinstance(op, memref.GetGlobalOp) and not op.memref.uses:
            Rewriter.erase_op(op)


def _lower(device: aie.DeviceOp, op: Operation) -> list[Instruction] | None:
    match op:
        case aiex.DmaMemcpyNdOp():
            with blaming(op, channel_of(op).tile):
                return list(_memcpy(device, op))
        case aiex.DmaWaitOp():
            return [TokenWait(*channel_of(op))]
        case aiex.DmaTaskBase():
            return list(_configure(device.target, op))
        case aiex.DmaStartTaskOp(configured=configured):
            task = registers.Task(
                bd_id_of(aie.bd_chain(configured.body.blocks[0])[0]),
                runs=configured.repeat_count.value.data + 1,
                issues_token=bool(configured.issue_token.value.data),
            )
            with blaming(configured, (channel := channel_of(configured)).tile):
                return list(_push(device, channel, task))
        case aiex.DmaAwaitTaskOp(configured=configured):
            if not configured.issue_token.value.data:
                raise OpError(op, "only a task with issue_token = true can be awaited")
            return [TokenWait(*channel_of(configured))]
        case aiex.DmaFreeTaskOp():
            return []
        case aiex.RtpWriteOp():
            buffer = named(op, op.buffer, aie.BufferOp)
            address = buffer_address(op, buffer, op.index.value.data, words=1)
            return [Write(address, op.value.value.data % 2**32)]
        case aiex.SetLockOp():
            return [lock_write(aie.defined_by(op.lock, aie.LockOp), op.value.value.data, op)]
        case aiex.RegisterWriteBase() if op.buffer is not None:
            return [instruction(op)]
    return None


def _memcpy(device: aie.DeviceOp, op: aiex.DmaMemcpyNdOp) -> Iterator[Instruction]:
    target, channel, bd = device.target, channel_of(op), op.id.value.data
    buffer = op.memref.type
    assert isinstance(buffer, MemRefType)
    sizes, strides = op.static_sizes.get_values(), op.static_strides.get_values()
    offset = sum(map(prod, zip(op.static_offsets.get_values(), strides, strict=True)))
    registers.checked("a BD's id", bd, 0, target.spec(channel.tile).dma.bds - 1)
    descriptor = replace(
        _iterated(target, channel, buffer, offset, list(zip(sizes, strides, strict=True))),
        packet=descriptors.packet_of(op.packet or _allocated_packet(op, op.metadata)),
        burst_bytes=_burst_bytes(target, op.burst_length.value.data),
    )
    yield from _write_shim_bd(channel, bd, descriptor, op.memref, offset)
    issues_token = bool(op.issue_token.value.data) or channel.direction is Direction.S2MM
    yield from _push(device, channel, registers.Task(bd, sizes[0], issues_token))


def _burst_bytes(target: Target, asked: int) -> int:
    """0 asks for the longest."""
    return (
        registers.checked("a burst", asked, 0, target.shim_burst_bytes) or target.shim_burst_bytes
    )


def _allocated_packet(op: Operation, name: SymbolRefAttr) -> aie.PacketInfoAttr | None:
    return named(op, name, aie.ShimDmaAllocationOp).packet


def _configure(target: Target, op: aiex.DmaTaskBase) -> Iterator[Instruction]:
    channel = channel_of(op)
    if isinstance(op, aiex.DmaConfigureTaskForOp):
        packet = _allocated_packet(op, op.alloc)
    else:
        assert isinstance(op, aiex.DmaConfigureTaskOp)
        packet = op.packet
    for bd in aie.bd_chain(op.body.blocks[0]):
        with blaming(bd, channel.tile):
            offset = bd.offset.value.data
            dimensions = bd.dimensions.data if bd.dimensions else [(bd.length, 1)]
            padding = bd.pad_dimensions.data if bd.pad_dimensions else ()
            descriptor = _iterated(target, channel, bd.memref, offset, dimensions, padding)
            if descriptor.length != descriptors.in_words(bd.length, bd.memref, "the length"):
                raise Error("the length must be the product of the three innermost sizes")
            descriptor = replace(
                descriptors.linked(descriptor, bd, channel),
                packet=descriptors.packet_of(bd.packet or packet),
            )
            if channel.tile.kind is TileKind.SHIM:
                burst = _burst_bytes(target, bd.burst_length.value.data if bd.burst_length else 0)
                descriptor = replace(descriptor, burst_bytes=burst)
                yield from _write_shim_bd(channel, bd_id_of(bd), descriptor, bd.buffer, offset)
            else:
                descriptor = replace(descriptor, address=descriptors.tile_address(bd, channel))
                address = registers.bd_address(channel.tile, bd_id_of(bd))
                yield BlockWrite(address, descriptor.encode(channel.tile.kind))


def _iterated(
    target: Target,
    channel: Channel,
    buffer: MemRefType,
    offset: int,
    dimensions: descriptors.Pairs,
    padding: descriptors.Pairs = (),
) -> BufferDescriptor:
    descriptors.check_inside(buffer, offset, dimensions)
    outer, walked = dimensions[:-_WALKED_DIMENSIONS], dimensions[-_WALKED_DIMENSIONS:]
    if len(outer) > 1 or (outer and padding):
        raise Error("a sequence's BD has at most four dimensions, or three if it pads")
    length = descriptors.padded_length(walked, padding)
    if not padding and _is_contiguous(walked):
        walked = ()
    descriptor = descriptors.strided(target.spec(channel.tile).dma, buffer, length, walked, padding)
    for iterations, stride in outer:
        if iterations > 1 and stride:
            words = descriptors.in_words(stride, buffer, "a stride")
            descriptor = replace(descriptor, iterations=iterations, iteration_stride=words)
    return descriptor


def _is_contiguous(dimensions: descriptors.Pairs) -> bool:
    inner = 1
    for size, stride in reversed(dimensions):
        if size > 1 and stride != inner:
            return False
        inner *= size
    return True


def _write_shim_bd(
    channel: Channel, bd: int, descriptor: BufferDescriptor, buffer: SSAValue, offset: int
) -> Iterator[Instruction]:
    if not isinstance(buffer, BlockArgument) or not isinstance(
        buffer.block.parent_op(), aie.RuntimeSequenceOp
    ):
        raise Error("a shim transfers only the arguments of its sequence")
    assert isinstance(buffer.type, MemRefType)
    start = descriptors.in_words(offset, buffer.type, "the offset") * WORD_BYTES
    address = registers.bd_address(channel.tile, bd)
    yield BlockWrite(address, descriptor.encode(TileKind.SHIM))
    yield AddressPatch(address + registers.BD_HOST_ADDRESS, buffer.index, start)


def _push(device: aie.DeviceOp, channel: Channel, task: registers.Task) -> Iterator[Instruction]:
    if task.issues_token:
        shift = registers.CONTROLLER_ID_SHIFT
        token_id = controller_id_of(device.tile_at(channel.tile))
        yield MaskedWrite(channel.control_address, token_id << shift, PACKET_IDS - 1 << shift)
    yield Write(channel.queue_address, task.encode(channel.tile.kind))
