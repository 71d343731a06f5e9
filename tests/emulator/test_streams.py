"""Circuits, packets and tokens, with their back-pressure."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from amdaie_flow.emulator import HardwareFault
from amdaie_passes.control.instructions import BlockWrite, TokenWait, Write
from amdaie_passes.target import registers, switch
from amdaie_passes.target.descriptor import Packet
from tests.binary.samples import stream
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MEMORY, MM2S, S2MM, SHIM, UPPER_CORE, Npu, counting


def send_before_receiving(words):
    """Lets the receiver start only once the sender is done, so FIFOs must hold everything."""
    npu = Npu([*d.loopback(words), *d.set_lock(MEMORY, 0, 0)])
    run = [*d.read(0, words, token=True), *d.wait(MM2S), *d.set_lock(MEMORY, 0, 1)]
    return npu.result([*run, *d.write(1, words), *d.wait()], counting(words))


def test_a_route_buffers_eight_words_a_hop_and_six_at_its_end():
    assert_array_equal(send_before_receiving(14), counting(14))
    with pytest.raises(
        HardwareFault, match=r"waits to send 15 words to S2MM channel 0 of tile \(0, 1\)"
    ):
        send_before_receiving(15)


BROADCAST = [*d.loopback(32, CORE), *d.circuit(SHIM, 0, MEMORY, 0)]


@pytest.mark.parametrize("seed", d.SEEDS)
def test_a_broadcast_reaches_receivers_with_different_lengths(seed):
    second = [*d.relay(MEMORY, 12), *d.circuit(MEMORY, 0, SHIM, 1, lane=1)]
    x, y = np.zeros((2, 96), np.int32)
    run = [*d.write(2, 96, index=1, channel=1), *d.copy(96), *d.wait(channel=1)]
    Npu([*BROADCAST, *second], seed=seed).execute(run, counting(96), x, y)
    assert_array_equal([x, y], [counting(96)] * 2)


def test_one_stalled_receiver_stops_a_broadcast():
    with pytest.raises(HardwareFault, match=r"S2MM channel 0 of tile \(0, 1\) has no task"):
        Npu(BROADCAST).result(d.copy(32), counting(32))


def packet_sender(channel, words, **fields):
    """Channel `channel` of the core tile sends that many words of value `channel + 1`."""
    at = 1024 * channel
    return [
        BlockWrite(registers.address(CORE, at), (channel + 1,) * words),
        *d.bd(CORE, channel, words, at=at, acquire=channel, packet=Packet(channel), **fields),
        *d.push(CORE, MM2S, channel, channel),
    ]


def merge(words, *, drops_header=True, **first):
    return [
        *d.circuit(CORE, 0, SHIM, 0),
        *d.packet_rule(CORE, d.dma(0), 0, arbiter=0),
        *d.packet_rule(CORE, d.dma(1), 1, arbiter=0),
        *d.packet_output(CORE, d.south(0), arbiter=0, drops_header=drops_header),
        *d.token_route(),
        *packet_sender(0, words, **first),
        *packet_sender(1, words),
    ]


RELEASE_BOTH = [*d.set_lock(CORE, 0, 1), *d.set_lock(CORE, 1, 1)]


def test_packets_merge_whole_and_in_either_order():
    run = [*RELEASE_BOTH, *d.write(1, 128), *d.wait()]
    results = {tuple(Npu(merge(64), seed=seed).result(run, counting(128))) for seed in range(16)}
    assert results == {(1,) * 64 + (2,) * 64, (2,) * 64 + (1,) * 64}


def test_a_header_that_is_kept_arrives_as_data():
    run = [*d.set_lock(CORE, 1, 1), *d.write(1, 3), *d.wait()]
    result = Npu(merge(2, drops_header=False)).result(run, counting(3)).view(np.uint32)
    assert_array_equal(result, [switch.PacketHeader(1, 0, CORE).encode(), 2, 2])


def test_a_packet_without_tlast_keeps_its_arbiter():
    with pytest.raises(HardwareFault, match=r"holds arbiter 0 .* waits for the rest of it"):
        Npu(merge(8, suppress_tlast=True)).result(
            [*RELEASE_BOTH, *d.write(1, 16), *d.wait()], counting(16)
        )


def two_flows(arbiters, words, seed=0):
    """Sends on both channels to different sinks, and takes the second flow's data first."""
    configuration = [*d.token_route()]
    for channel, arbiter in enumerate(arbiters):
        configuration += [
            *d.circuit(CORE, channel, SHIM, channel, lane=channel),
            *d.packet_rule(CORE, d.dma(channel), channel, arbiter, select=channel),
            *d.packet_output(CORE, d.south(channel), arbiter, select=channel),
            *packet_sender(channel, words),
        ]
    run = [*RELEASE_BOTH, *d.write(1, words, channel=1), *d.wait(channel=1)]
    run += [*d.write(1, words, offset=4 * words), *d.wait()]
    return Npu(configuration, seed=seed).result(run, counting(2 * words))


def test_flows_that_share_an_arbiter_deadlock_in_mid_packet():
    with pytest.raises(HardwareFault) as fault:
        two_flows([0, 0], 64)
    assert "input DMA 1 of switch (0, 2) waits with packet 1 for arbiter 0" in str(fault.value)
    assert "input DMA 0 of switch (0, 2) holds arbiter 0" in str(fault.value)


@pytest.mark.parametrize(("arbiters", "words"), [([0, 1], 64), ([0, 0], 8)])
def test_flows_pass_with_their_own_arbiters_or_when_fifos_hold_a_packet(arbiters, words):
    for seed in d.SEEDS:
        assert_array_equal(two_flows(arbiters, words, seed), [2] * words + [1] * words)


@pytest.mark.parametrize("seed", d.SEEDS)
def test_rules_steer_packets_of_one_channel_apart(seed):
    configuration = [
        *d.loopback(40, UPPER_CORE, strides=(2, 1), wraps=(20,)),
        *d.relay(CORE, 40),
        *d.circuit(CORE, 0, SHIM, 1, lane=1),
        *d.packet_rule(CORE, d.south(0), 4, arbiter=1, select=0, mask=0b11110),
        *d.packet_rule(CORE, d.south(0), 0, arbiter=1, select=1, mask=0, slot=1),
        *d.packet_output(CORE, d.north(0), arbiter=1, select=0),
        *d.packet_output(CORE, d.dma(0), arbiter=1, select=1),
    ]
    run = [*d.read(0, 40, packet=Packet(9)), *d.read(0, 40, index=1, packet=Packet(5))]
    run += [*d.write(1, 40), *d.write(1, 40, index=2, channel=1, offset=160)]
    result = Npu(configuration, seed=seed).result(
        [*run, *d.wait(), *d.wait(channel=1)], counting(40), 80
    )
    assert_array_equal(result, [*counting(40).reshape(20, 2).T.ravel(), *counting(40)])


def test_a_tile_s_token_crosses_the_switches_between():
    control = registers.channel_control_address(CORE, S2MM, 0)
    configuration = [
        *d.circuit(SHIM, 0, CORE, 0),
        *d.token_route(),
        *d.connect(CORE, switch.TOKEN_SOURCE, d.south(3)),
        *d.connect(MEMORY, d.north(3), d.south(3)),
        *d.packet_rule(SHIM, d.north(3), 27, arbiter=5),
        Write(control, 27 << registers.CONTROLLER_ID_SHIFT),
        *d.bd(CORE, 0, 4000),
    ]
    run = [*d.push(CORE, S2MM, 0, 0, token=True), *d.read(0, 4000), TokenWait(CORE, S2MM, 0)]
    assert Npu(configuration).execute(run, counting(4000)).cycles > 4000


def reroute_to_upper_core():
    return [Write(switch.master_address(CORE, d.dma(0)), 0), *d.circuit(SHIM, 0, UPPER_CORE, 0)]


@pytest.mark.parametrize("seed", d.SEEDS)
def test_a_route_can_change_between_transfers(seed):
    upper = d.relay(UPPER_CORE, 8, strides=(2, 1), wraps=(4,))
    run = [*d.copy(8), *reroute_to_upper_core(), *d.circuit(UPPER_CORE, 0, SHIM, 0)]
    run += [*d.read(0, 8), *d.write(1, 8, offset=32), *d.wait()]
    result = Npu([*d.loopback(8, CORE), *upper], seed=seed).result(run, counting(8), 16)
    assert_array_equal(result, [1, 2, 3, 4, 5, 6, 7, 8, 1, 3, 5, 7, 2, 4, 6, 8])


@pytest.mark.parametrize("words", [4, 400])
def test_a_route_cannot_change_under_words_in_flight(words):
    run = [*d.read(0, words), *d.set_lock(SHIM, 0, 0) * 10, *reroute_to_upper_core()]
    with pytest.raises(HardwareFault, match=r"tile \(0, 2\) is rewritten while words from MM2S"):
        Npu(d.round_trip(CORE)).execute(run, counting(words))


def test_operations_that_only_amd_s_tools_emit():
    npu = Npu([], target="npu2").emulator
    assert npu.execute(stream(0x100, (5,), (0x106,), (0, 0, 0x3300C, 0, 1, 24)), []).cycles == 300
    with pytest.raises(HardwareFault, match="instruction 0 is a poll, which is not modelled"):
        npu.execute(stream(0x001, (4, 0x1D220, 0, 1)), [])
