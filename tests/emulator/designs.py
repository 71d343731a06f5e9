"""Small designs in one column, as lists of instructions for a PDI or for a run."""

import textwrap

import numpy as np

from amdaie_flow.binary import pdi, txn
from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator import Emulator
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.target import Direction, Tile, TileKind, registers, switch, target_named
from amdaie_passes.target.descriptor import BufferDescriptor, LockUse
from amdaie_passes.target.switch import Bundle, Port

S2MM, MM2S = Direction.S2MM, Direction.MM2S
SHIM, MEMORY, CORE, UPPER_CORE = (Tile(0, row) for row in range(4))
SEEDS = range(6)


def north(lane):
    return Port(Bundle.NORTH, lane)


def south(lane):
    return Port(Bundle.SOUTH, lane)


def dma(channel):
    return Port(Bundle.DMA, channel)


def connect(tile, slave, master):
    setting = switch.CircuitMaster(switch.slave_index(tile.kind, slave))
    return [
        Write(switch.master_address(tile, master), setting.encode()),
        Write(switch.slave_address(tile, slave), switch.PORT_ENABLED),
    ]


def packet_rule(tile, slave, packet_id, arbiter, select=0, *, mask=31, slot=0):
    rule = switch.PacketRule(packet_id, mask, arbiter, select)
    return [
        Write(switch.slave_address(tile, slave), switch.PORT_ENABLED | switch.PORT_PACKETS),
        Write(switch.slot_address(tile, slave, slot), rule.encode()),
    ]


def packet_output(tile, master, arbiter, select=0, *, drops_header=True):
    setting = switch.PacketMaster(arbiter, 1 << select, drops_header)
    return [Write(switch.master_address(tile, master), setting.encode())]


def circuit(source, source_channel, sink, sink_channel, lane=0):
    """Between two DMA channels of a column."""
    step = 1 if sink.row > source.row else -1
    onward, backward = (north, south)[::step]
    writes = []
    for row in range(source.row, sink.row + step, step):
        tile = Tile(source.column, row)
        slave = switch.dma_port(tile.kind, MM2S, source_channel) if tile == source else None
        master = switch.dma_port(tile.kind, S2MM, sink_channel) if tile == sink else None
        writes += connect(tile, slave or backward(lane), master or onward(lane))
    for tile, channel in ((source, (MM2S, source_channel)), (sink, (S2MM, sink_channel))):
        if tile.kind is TileKind.SHIM:
            mux = switch.SHIM_DMA_PORTS[channel]
            writes.append(
                MaskedWrite(registers.address(tile, mux.register), mux.selected, mux.mask)
            )
    return writes


def token_route(shim=SHIM):
    return [
        *packet_rule(shim, switch.TOKEN_SOURCE, registers.controller_id(shim), arbiter=5),
        *packet_output(shim, switch.TOKEN_SINK, arbiter=5, drops_header=False),
    ]


def own(tile):
    """Where a tile's DMA sees its own memory and locks."""
    return registers.dma_window(tile, tile)


def bd(tile, index, length, *, at=0, acquire=None, release=None, **fields):
    """`at` is a byte of the tile's own memory; `acquire` and `release` take and give one."""
    base = own(tile).lock_base
    descriptor = BufferDescriptor(
        length,
        own(tile).memory_base + at,
        acquire=None if acquire is None else LockUse(base + acquire, -1),
        release=None if release is None else LockUse(base + release, 1),
        **fields,
    )
    return [BlockWrite(registers.bd_address(tile, index), descriptor.encode(tile.kind))]


def push(tile, direction, channel, index, runs=1, token=False):
    word = registers.Task(index, runs, token).encode(tile.kind)
    return [Write(registers.channel_queue_address(tile, direction, channel), word)]


def set_lock(tile, lock, value):
    return [Write(registers.lock_address(tile, lock), value)]


def reset_channel(tile, direction, channel):
    control = registers.channel_control_address(tile, direction, channel)
    reset = registers.CHANNEL_RESET
    return [MaskedWrite(control, reset, reset), MaskedWrite(control, 0, reset)]


def relay(tile, words, **sent):
    """Passes buffers from S2MM 0 to MM2S 0 for ever, with BDs and locks 0 and 1."""
    return [
        *set_lock(tile, 0, 1),
        *bd(tile, 0, words, acquire=0, release=1, next_bd=0),
        *bd(tile, 1, sent.pop("length", words), acquire=1, release=0, next_bd=1, **sent),
        *push(tile, S2MM, 0, 0),
        *push(tile, MM2S, 0, 1),
    ]


def round_trip(tile, shim=SHIM):
    """From the shim's MM2S 0 to the tile's S2MM 0, and back likewise."""
    return [*circuit(shim, 0, tile, 0), *circuit(tile, 0, shim, 0), *token_route(shim)]


def loopback(words, tile=MEMORY, **sent):
    return [*round_trip(tile, Tile(tile.column, 0)), *relay(tile, words, **sent)]


def shim_task(
    direction, buffer, length, *, index, channel=0, offset=0, runs=1, token, shim=SHIM, **fields
):
    control = registers.channel_control_address(shim, direction, channel)
    return [
        *bd(shim, index, length, **fields),
        AddressPatch(registers.bd_address(shim, index) + 4, buffer, offset),
        Write(control, registers.controller_id(shim) << registers.CONTROLLER_ID_SHIFT),
        *push(shim, direction, channel, index, runs, token),
    ]


def read(buffer, length, *, index=0, token=False, **options):
    return shim_task(MM2S, buffer, length, index=index, token=token, **options)


def write(buffer, length, *, index=15, token=True, **options):
    return shim_task(S2MM, buffer, length, index=index, token=token, **options)


def wait(direction=S2MM, channel=0, shim=SHIM):
    return [TokenWait(shim, direction, channel)]


def copy(length):
    """From buffer 0 to buffer 1."""
    return [*read(0, length), *write(1, length), *wait()]


def enable(tile):
    return [Write(registers.address(tile, registers.CORE_CONTROL), registers.CORE_ENABLE)]


def core_program(body, *, declarations="", loops=True):
    """`body` sees 16 words at @in, bytes 1024 on of its memory, and 16 at @out, bytes 2048 on."""
    ir = f"""
        @in = external global <16 x i32>
        @out = external global <16 x i32>
        declare void @llvm.aie2.acquire(i32, i32)
        declare void @llvm.aie2.release(i32, i32)
        {declarations}
        define void @main() {{
          br label %work
        work:
          {textwrap.indent(body, " " * 10)}
          {"br label %work" if loops else "ret void"}
        }}
    """
    return CoreProgram(textwrap.dedent(ir), {"in": 0x70400, "out": 0x70800}, stack_bytes=1024)


def core_input(tile):
    return [
        *circuit(SHIM, 0, tile, 0),
        *set_lock(tile, 0, 1),
        *bd(tile, 0, 16, at=1024, acquire=0, release=1, next_bd=0),
        *push(tile, S2MM, 0, 0),
    ]


def core_output(tile):
    return [
        *circuit(tile, 0, SHIM, 0),
        *token_route(),
        *set_lock(tile, 2, 1),
        *bd(tile, 1, 16, at=2048, acquire=3, release=2, next_bd=1),
        *push(tile, MM2S, 0, 1),
    ]


TAKE_INPUT = """
    call void @llvm.aie2.acquire(i32 49, i32 -1)
    %x = load <16 x i32>, ptr @in, align 32
    call void @llvm.aie2.release(i32 48, i32 1)
"""
GIVE_OUTPUT = """
    call void @llvm.aie2.acquire(i32 50, i32 -1)
    store <16 x i32> %y, ptr @out, align 32
    call void @llvm.aie2.release(i32 51, i32 1)
"""
DOUBLE = f"{TAKE_INPUT} %y = add <16 x i32> %x, %x {GIVE_OUTPUT}"
ONE_CORE = [*core_input(CORE), *core_output(CORE), *enable(CORE)]


class Npu:
    """An emulator that is given instructions, and encodes them first."""

    def __init__(self, configuration, cores=None, *, target="npu1", **options):
        self.target = target_named(target)
        self.emulator = Emulator(target, **options)
        self.emulator.configure(pdi.encode(configuration), cores)

    def execute(self, instructions, *buffers):
        return self.emulator.execute(txn.encode(instructions, self.target), buffers)

    def result(self, instructions, source, words=None):
        """What the run leaves in buffer 1."""
        result = np.zeros(words or source.size, np.int32)
        self.execute(instructions, source, result)
        return result


def counting(words):
    return np.arange(1, words + 1, dtype=np.int32)
