"""Turn a routed device into the register writes that configure the array, in aie-rt's order."""

from collections.abc import Iterator
from struct import unpack

from xdsl.ir import Operation

from amdaie_passes.aie.resources import address_of, bd_id_of, blaming, channel_of, lock_id_of
from amdaie_passes.aie.translate.descriptors import static_descriptor
from amdaie_passes.aie.translate.switches import shim_mux_writes, switch_writes
from amdaie_passes.control.instructions import BlockWrite, MaskedWrite, RegisterWrite, Write
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import (
    BufferOp,
    CascadeFlowOp,
    ConfigureCascadeOp,
    CoreOp,
    DeviceOp,
    DmaProgramOp,
    FlowOp,
    LockOp,
    bd_chain,
)
from amdaie_passes.target import Target, registers
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.switch import Bundle


def configuration(device: DeviceOp) -> list[RegisterWrite]:
    """Return all but the cores' programs, which go in front. The last writes start the cores."""
    for op in device.body.ops:
        if isinstance(op, FlowOp | CascadeFlowOp):
            raise OpError(op, "the flow is not routed")
    target = device.target
    cores = list(device.ops_of(CoreOp))
    return [
        *(write for core in cores for write in _reset(target, core)),
        *(lock_write(lock, _initial_value(lock), lock) for lock in device.ops_of(LockOp)),
        *(write for buffer in device.ops_of(BufferOp) for write in _fill(buffer)),
        *(write for dma in device.ops_of(DmaProgramOp) for write in _program_dma(target, dma)),
        *switch_writes(device),
        *shim_mux_writes(device),
        *map(_set_cascade, device.ops_of(ConfigureCascadeOp)),
        *(_control(core, registers.CORE_ENABLE, registers.CORE_ENABLE) for core in cores),
    ]


def _control(core: CoreOp, value: int, mask: int) -> MaskedWrite:
    return MaskedWrite(registers.address(core.position, registers.CORE_CONTROL), value, mask)


def _reset(target: Target, core: CoreOp) -> Iterator[RegisterWrite]:
    tile = core.position
    yield _control(core, registers.CORE_RESET, registers.CORE_RESET)
    yield _control(core, 0, registers.CORE_RESET)
    for lock in range(target.spec(tile).locks):
        yield Write(registers.lock_address(tile, lock), 0)


def _initial_value(lock: LockOp) -> int:
    return 0 if lock.init is None else lock.init.value.data


def lock_write(lock: LockOp, value: int, origin: Operation) -> Write:
    with blaming(origin, lock.position):
        registers.checked("a lock's value", value, 0, DeviceOp.around(lock).target.max_lock_value)
    return Write(registers.lock_address(lock.position, lock_id_of(lock)), value)


def _fill(buffer: BufferOp) -> Iterator[BlockWrite]:
    if buffer.initial_value is not None:
        image = buffer.initial_value.data.data
        image += bytes(-len(image) % WORD_BYTES)
        address = registers.address(buffer.position, registers.DATA_MEMORY + address_of(buffer))
        yield BlockWrite(address, unpack(f"<{len(image) // WORD_BYTES}I", image))


def _program_dma(target: Target, program: DmaProgramOp) -> list[RegisterWrite]:
    tile = program.position
    bds: list[RegisterWrite] = []
    pushes: list[RegisterWrite] = []
    for start in program.starts:
        channel, chain = channel_of(start), bd_chain(start.dest)
        for bd in chain:
            with blaming(bd, tile):
                words = static_descriptor(target, bd, channel).encode(tile.kind)
            bds.append(BlockWrite(registers.bd_address(tile, bd_id_of(bd)), words))
        with blaming(start, tile):
            task = registers.Task(bd_id_of(chain[0]), runs=start.repeat_count.value.data + 1)
            pushes.append(Write(channel.queue_address, task.encode(tile.kind)))
        # aie-rt "enables" a channel thus. It changes no bit, but it is what silicon has been given.
        pushes.append(MaskedWrite(channel.control_address, 1, mask=0))
    return bds + pushes


def _set_cascade(op: ConfigureCascadeOp) -> Write:
    from_west = registers.CASCADE_FROM_WEST if op.input_side.data is Bundle.WEST else 0
    to_east = registers.CASCADE_TO_EAST if op.output_side.data is Bundle.EAST else 0
    return Write(registers.address(op.position, registers.CASCADE_CONTROL), from_west | to_east)
