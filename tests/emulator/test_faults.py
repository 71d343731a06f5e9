"""Each fault of the hardware, planted."""

import random
from dataclasses import replace

import numpy as np
import pytest

from amdaie_flow.binary import pdi, txn
from amdaie_flow.emulator import Emulator, HardwareFault
from amdaie_passes.control.instructions import AddressPatch, BlockWrite, TokenWait, Write
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, registers, switch, target_named
from amdaie_passes.target.descriptor import Packet
from amdaie_passes.target.timing import timing_of
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MEMORY, MM2S, S2MM, SHIM, Npu, counting

NPU1 = target_named("npu1")
LOOPBACK = d.loopback(64)
STALLED = [*LOOPBACK, *d.set_lock(MEMORY, 0, 0)]
PAUSE = d.set_lock(SHIM, 0, 0) * 10
SHIM_BD = registers.bd_address(SHIM, 0)


def start(tile, channel, index, length, **fields):
    return [*d.bd(tile, index, length, **fields), *d.push(tile, MM2S, channel, index)]


def without(configuration, address):
    return [write for write in configuration if write.address != address]


# The configuration, the run, and what the message must say.
FAULTS = {
    "full queue": (
        STALLED,
        [*d.read(0, 64), *d.push(SHIM, MM2S, 0, 0) * 5],
        "full queue of MM2S channel 0 of tile (0, 0)",
    ),
    "running BD rewritten": (
        STALLED,
        [*d.read(0, 64), *PAUSE, *d.bd(SHIM, 0, 8)],
        "BD 0 of tile (0, 0) is rewritten while it is live",
    ),
    "queued BD patched": (
        STALLED,
        [*d.read(0, 64, index=1), *d.read(0, 64), AddressPatch(SHIM_BD + 4, 1, 0)],
        "BD 0 of tile (0, 0) is rewritten while it is live",
    ),
    "chained BD rewritten": (
        STALLED,
        [*d.read(0, 64, next_bd=3), *d.bd(SHIM, 3, 8)],
        "BD 3 of tile (0, 0) is rewritten while it is live",
    ),
    "token without a route": (
        without(LOOPBACK, switch.slave_address(SHIM, switch.TOKEN_SOURCE)),
        d.copy(64),
        "the control port of tile (0, 0) waits to send a token, but has no route",
    ),
    "token with the wrong id": (
        [*LOOPBACK, *d.packet_rule(SHIM, switch.TOKEN_SOURCE, 14, arbiter=5)],
        d.copy(64),
        "a token with controller id 15 from tile (0, 0) has no route",
    ),
    "token without its header": (
        [*LOOPBACK, *d.packet_output(SHIM, switch.TOKEN_SINK, arbiter=5)],
        d.copy(64),
        "the token port of tile (0, 0) receives data, or a token whose header was dropped",
    ),
    "token captured by another output": (
        [*LOOPBACK, *d.packet_rule(SHIM, switch.TOKEN_SOURCE, 0, arbiter=1, mask=0)],
        d.copy(64),
        "finds no output for arbiter 1",
    ),
    "token never asked for": (
        LOOPBACK,
        [*d.read(0, 64), *d.write(1, 64, token=False), *d.wait()],
        "waits for a token from S2MM channel 0 of tile (0, 0), which has no task left",
    ),
    "wait on no channel": (
        LOOPBACK,
        [TokenWait(SHIM, S2MM, 2)],
        "S2MM channel 2 of tile (0, 0), which",
    ),
    "packet without a rule": (
        [*LOOPBACK, *d.packet_rule(MEMORY, d.south(0), 1, arbiter=0)],
        [*d.read(0, 64, packet=Packet(2)), *d.wait()],
        "packet 2 from tile (0, 0) has no route",
    ),
    "shim multiplexer left off": (
        without(LOOPBACK, registers.address(SHIM, switch.SHIM_DEMUX)),
        d.copy(64),
        "S2MM channel 0 of tile (0, 0), at BD 15, waits for 64 words, but no route leads to it",
    ),
    "illegal connection": (
        [*LOOPBACK, *d.connect(MEMORY, d.south(0), d.north(1))],
        d.copy(64),
        "switch (0, 1) cannot connect input South 0 to output North 1",
    ),
    "lock without its base": (
        start(MEMORY, 0, 0, 8, acquire=-64),
        [],
        "MM2S channel 0 of tile (0, 1), at BD 0, uses lock id 0, out of range",
    ),
    "neighbour's lock from channel 4": (
        start(MEMORY, 4, 0, 8, acquire=64),
        [],
        "uses lock id 128, out of range: it reaches ids 64 to 127",
    ),
    "lock overflow": (
        [*d.set_lock(CORE, 1, 63), *start(CORE, 0, 0, 0, release=1)],
        [],
        "releases lock 1 of tile (0, 2) by 1 while it holds 63: it overflows",
    ),
    "lock set too high": ([], d.set_lock(CORE, 1, 64), "lock 1 of tile (0, 2) is set to 64"),
    "address without its base": (
        start(MEMORY, 0, 0, 8, at=-0x80000),
        [],
        "reads addresses 0x0 to 0x1f, outside the tile memory",
    ),
    "past a tile's memory": (
        start(CORE, 0, 0, 9, at=0x10000 - 32),
        [],
        "MM2S channel 0 of tile (0, 2), at BD 0, reads addresses 0xffe0 to 0x10003, outside",
    ),
    "write past a tile's memory": (
        [],
        [BlockWrite(registers.address(CORE, 0xFFFC), (1, 2))],
        "offset 0x10000 of tile (0, 2) is outside tile memory",
    ),
    "no such tile": (d.set_lock(Tile(4, 2), 0, 1), [], "tile (4, 2), which npu1 lacks"),
    "program too long": (
        [BlockWrite(registers.address(CORE, registers.PROGRAM_MEMORY), (0,) * 4097)],
        [],
        "the program of tile (0, 2) exceeds 16384 bytes",
    ),
    "BD of the other pool": (start(MEMORY, 1, 8, 8), [], "reaches only BDs 24 to 47"),
    "invalid BD": (d.push(CORE, MM2S, 0, 5), [], "(0, 2), at BD 5, finds that the BD is not valid"),
    "compression": (start(CORE, 0, 0, 8, compressed=True), [], "at BD 0, compresses"),
    "out-of-order mode": (
        [Write(registers.channel_control_address(CORE, S2MM, 0), registers.CHANNEL_OUT_OF_ORDER)],
        [],
        "S2MM channel 0 of tile (0, 2) asks for what the emulator does not model",
    ),
    "read past a host buffer": (
        LOOPBACK,
        d.read(0, 64, offset=260),
        "reads bytes 260 to 515, outside host buffer 0",
    ),
    "iteration past a host buffer": (
        LOOPBACK,
        [*d.read(0, 128), *d.write(1, 64, runs=2, iterations=2, iteration_stride=65), *d.wait()],
        "writes bytes 260 to 515, outside host buffer 1",
    ),
    "unaligned patch": (LOOPBACK, d.read(0, 64, offset=2), "patched with byte 2 of buffer 0"),
    "no patch": (LOOPBACK, start(SHIM, 0, 0, 8), "address 0x0, outside every host buffer"),
    "patch of no BD": ([], [AddressPatch(SHIM_BD, 0, 0)], "which is no shim BD's address"),
    "missing buffer": (LOOPBACK, d.read(2, 64), "patched with buffer 2, but the run has 2"),
    "sixth buffer": (LOOPBACK, d.read(5, 64), "translates only the first 5 buffers"),
    "overlapping iterations": (
        LOOPBACK,
        [*d.read(0, 128), *d.write(1, 64, runs=2, iterations=2, iteration_stride=63), *d.wait()],
        "overlapping write to host buffer 1",
    ),
    "BD that overlaps itself": (
        LOOPBACK,
        [*d.read(0, 64), *d.write(1, 64, strides=(1, 7), wraps=(8,)), *d.wait()],
        "overlapping write to host buffer 1",
    ),
    "write not waited for": (
        LOOPBACK,
        [*d.read(0, 64), *d.write(1, 64)],
        "ends while S2MM channel 0 of tile (0, 0) has an unfinished task",
    ),
    "read left over": (
        STALLED,
        d.read(0, 64),
        "ends while MM2S channel 0 of tile (0, 0) has an unfinished",
    ),
    "memory tile programmed in a run": (
        [],
        d.bd(MEMORY, 0, 8),
        "programs the DMA of memory tile (0, 1), which hangs npu1",
    ),
    "reset in mid-transfer": (
        d.loopback(64, CORE),
        [*d.read(0, 32), *PAUSE, *d.reset_channel(CORE, S2MM, 0)],
        "S2MM channel 0 of tile (0, 2), at BD 0, is reset in the middle of a transfer",
    ),
    "push during a reset": (
        [],
        [d.reset_channel(CORE, S2MM, 0)[0], *d.push(CORE, S2MM, 0, 0)],
        "S2MM channel 0 of tile (0, 2) while it is held in reset",
    ),
    "core without a program": (d.enable(CORE), [], "tile (0, 2) is enabled but has no program"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(name):
    configuration, run, message = FAULTS[name]
    with pytest.raises(HardwareFault) as fault:
        Npu(configuration).result(run, counting(128))
    assert message in str(fault.value)


def test_a_hang_says_who_waits_for_what():
    with pytest.raises(HardwareFault) as fault:
        Npu(LOOPBACK).result([*d.read(0, 64), *d.write(1, 128), *d.wait()], counting(128))
    assert str(fault.value).splitlines() == [
        "the run hangs:",
        "  instruction 8 waits for a token from S2MM channel 0 of tile (0, 0)",
        "  S2MM channel 0 of tile (0, 0), at BD 15, "
        "waits for 64 words from MM2S channel 0 of tile (0, 1)",
        "  MM2S channel 0 of tile (0, 1), at BD 1, "
        "waits for lock 1 of tile (0, 1) to hold at least 1; it holds 0",
        "  S2MM channel 0 of tile (0, 1), at BD 0, "
        "waits for 64 words from MM2S channel 0 of tile (0, 0)",
        "  MM2S channel 0 of tile (0, 0) has no task",
    ]


def test_a_wait_orders_writes_to_the_same_place():
    run = [*d.copy(64), *d.read(0, 64, offset=256), *d.write(1, 64), *d.wait()]
    assert Npu(LOOPBACK).result(run, counting(128))[0] == 65


def test_a_host_address_does_not_outlive_its_run():
    npu = Npu(LOOPBACK)
    npu.result(d.copy(64), counting(64))
    with pytest.raises(HardwareFault, match="needs an address patch in each run"):
        npu.result(d.push(SHIM, MM2S, 0, 0), counting(64))


def test_the_watchdog_kills_a_long_run():
    npu = Npu(LOOPBACK, _timing=replace(timing_of(NPU1), watchdog_seconds=10e-6))
    npu.result(d.copy(1024), counting(1024))
    with pytest.raises(HardwareFault, match="passes the driver's watchdog"):
        npu.result(d.copy(8192), counting(8192))


def test_a_fault_calls_for_configuring_again():
    npu = Npu(LOOPBACK)
    with pytest.raises(HardwareFault):
        npu.execute(d.wait())
    with pytest.raises(Error, match=r"needs configure\(\)"):
        npu.execute([])
    npu.emulator.configure(pdi.encode(LOOPBACK))
    assert npu.result(d.copy(64), counting(64))[-1] == 64


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.zeros(128, np.int32)[::2], "buffer 1 is not contiguous"),
        ([0] * 64, "buffer 1 is not a NumPy array"),
        (np.frombuffer(bytes(256), np.int32), "buffer 1, which is read-only"),
        (np.zeros(255, np.int8), "outside host buffer 1"),
    ],
)
def test_unfit_buffers_are_refused(buffer, message):
    with pytest.raises(Error, match=message):
        Npu(LOOPBACK).execute(d.copy(64), counting(64), buffer)


def test_the_other_device_s_instructions_are_refused():
    with pytest.raises(Error, match="generation"):
        Npu([]).emulator.execute(txn.encode([], target_named("npu2")), [])


def test_damaged_bytes_give_an_error_or_a_run():
    """Any other exception fails the test."""
    generator = random.Random(0)
    configuration = [*d.loopback(16, CORE), *d.loopback(16, Tile(1, 1))]
    images = [pdi.encode(configuration), txn.encode(d.copy(64), NPU1)]
    outcomes = set()
    for trial in range(400):
        damaged = [bytearray(image) for image in images]
        victim = damaged[trial % 2]
        for _ in range(generator.randint(1, 3)):
            victim[generator.randrange(len(victim))] ^= 1 << generator.randrange(8)
        npu = Emulator("npu1")
        try:
            npu.configure(bytes(damaged[0]))
            npu.execute(bytes(damaged[1]), [counting(64), counting(64)])
            outcomes.add(None)
        except Error as error:
            outcomes.add(type(error))
    assert outcomes == {None, Error, HardwareFault}
