"""Each rule of the verifier, with its fault planted in a stream that is otherwise safe."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_passes.aie.translate import configuration
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.control.verify import Rule, Verifier
from amdaie_passes.control.verify.footprint import Footprint, overlap
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Tile, registers, switch, target_named
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.descriptor import BufferDescriptor, LockUse, Packet
from tests.aie.designs import device_of, lowered

TARGET = target_named("npu1")
SHIM, MEMORY = Tile(0, 0), Tile(0, 1)
READ, READ_1 = (Channel(SHIM, Direction.MM2S, number) for number in range(2))
WRITE, WRITE_1 = (Channel(SHIM, Direction.S2MM, number) for number in range(2))
LINEAR = BufferDescriptor(16)


def configured(flows=""):
    text = f"""
      aie.device(npu1) {{
        %shim = aie.tile(0, 0)
        %memory = aie.tile(0, 1)
        %core = aie.tile(0, 2)
        aie.shim_dma_allocation @in(%shim, MM2S, 0)
        {flows}
      }}"""
    return configuration(device_of(lowered(text)))


def packet_flow(packet_id, source, dest):
    ends = f"aie.packet_source<{source}> aie.packet_dest<{dest}>"
    return f"aie.packet_flow({packet_id}) {{ {ends} }}"


def write_bd(tile, bd, descriptor):
    return BlockWrite(registers.bd_address(tile, bd), descriptor.encode(tile.kind))


def push(channel, bd, runs=1, token=False):
    return Write(channel.queue_address, registers.Task(bd, runs, token).encode(channel.tile.kind))


def transfer(channel, bd, descriptor=LINEAR, buffer=0, offset=0, runs=1, token=True):
    return [
        write_bd(SHIM, bd, descriptor),
        AddressPatch(registers.bd_address(SHIM, bd) + 4, buffer, offset),
        MaskedWrite(channel.control_address, 15 << 8, 0x1F00),
        push(channel, bd, runs, token),
    ]


def wait(*channels):
    return [TokenWait(*channel) for channel in channels]


def ring(number, acquire=None, release=None, packet=None):
    """A memory tile's channel that loops over one BD, taking 1 from a lock and giving 1."""
    bd = TARGET.spec(MEMORY).dma.bds_of(number)[number]
    descriptor = BufferDescriptor(
        16,
        0x80000,
        acquire=None if acquire is None else LockUse(64 + acquire, -1),
        release=None if release is None else LockUse(64 + release, 1),
        next_bd=bd,
        packet=None if packet is None else Packet(packet),
    )
    return [write_bd(MEMORY, bd, descriptor), push(Channel(MEMORY, Direction.MM2S, number), bd)]


def found(stream, writes=None, sizes=None):
    hazards = Verifier(TARGET, configured() if writes is None else writes).hazards(stream, sizes)
    return {(hazard.rule, hazard.proved) for hazard in hazards}


def test_four_tasks_fit_a_queue_and_five_do_not():
    def queued(count):
        return [step for bd in range(count) for step in transfer(READ, bd)] + wait(READ) * count

    assert found(queued(4)) == set()
    assert found(queued(5)) == {(Rule.QUEUE, False)}


def test_a_token_finishes_the_tasks_before_it_and_none_after():
    start = transfer(READ, 0, token=False) + transfer(READ, 1) + transfer(READ, 2) + wait(READ)
    assert found(start + transfer(READ, 0) + wait(READ, READ)) == set()
    assert found(start + transfer(READ, 2) + wait(READ, READ)) == {(Rule.LIVE_BD, False)}


@pytest.mark.parametrize(
    "rewrite",
    [
        Write(registers.bd_address(SHIM, 1), 8),
        MaskedWrite(registers.bd_address(SHIM, 1) + 28, 0, 1),
        AddressPatch(registers.bd_address(SHIM, 1) + 4, 0, 64),
        BlockWrite(registers.bd_address(SHIM, 1) - 4, (0, 8)),
    ],
)
def test_any_write_to_a_chained_live_bd(rewrite):
    chain = transfer(READ, 1)[:2] + transfer(READ, 0, replace(LINEAR, next_bd=1))
    assert found([*chain, *wait(READ), rewrite]) == set()
    assert found([*chain, rewrite, *wait(READ)]) == {(Rule.LIVE_BD, False)}


def test_a_ring_is_live_until_its_channel_is_reset():
    control = Channel(MEMORY, Direction.MM2S, 0).control_address
    reset = [MaskedWrite(control, value, 2) for value in (2, 0)]
    assert found(ring(0), ring(0)) == {(Rule.LIVE_BD, True), (Rule.QUEUE, True)}
    assert found(reset + ring(0), ring(0)) == set()


def test_a_stream_waits_for_all_that_it_starts():
    assert found(transfer(READ, 0)) == {(Rule.UNFINISHED, False)}


def test_a_wait_needs_a_token():
    assert (Rule.TOKEN, True) in found(transfer(READ, 0, token=False) + wait(READ))


def test_a_token_needs_a_route_and_the_right_id():
    stream = transfer(READ, 0) + wait(READ)
    assert found(stream, writes=[]) == {(Rule.TOKEN, True)}
    assert found(stream[:2] + stream[3:]) == {(Rule.TOKEN, True)}
    cut = Write(switch.master_address(SHIM, switch.TOKEN_SINK), 0)
    assert found([*stream, cut, *stream]) == {(Rule.TOKEN, True)}


def test_tasks_run_written_bds_of_their_own_pool():
    odd = Channel(MEMORY, Direction.MM2S, 1)
    assert (Rule.PROGRAM, True) in found([push(READ, 3)])
    assert (Rule.PROGRAM, True) in found([write_bd(MEMORY, 0, LINEAR), push(odd, 0)])
    assert found([Write(registers.address(Tile(4, 2), 0), 1)]) == {(Rule.PROGRAM, True)}


def test_lock_races():
    assert found([], ring(0, acquire=0, release=1) + ring(1, acquire=1, release=0)) == set()
    assert found([], ring(0, 0, 1) + ring(1, 0, 2)) == {(Rule.LOCK_RACE, False)}
    assert found([], ring(0, 0, 2) + ring(1, 1, 2)) == {(Rule.LOCK_RACE, False)}


def test_channels_may_share_a_lock_one_after_the_other():
    locked = replace(LINEAR, acquire=LockUse(0, -1))
    first, second = transfer(READ, 0, locked), transfer(READ_1, 1, locked)
    assert found(first + wait(READ) + second + wait(READ_1)) == set()
    assert found(first + second + wait(READ, READ_1)) == {(Rule.LOCK_RACE, False)}


def merging(tile):
    return configured(
        packet_flow(1, f"{tile}, DMA : 0", "%core, DMA : 0")
        + packet_flow(2, f"{tile}, DMA : 1", "%core, DMA : 0")
    )


def test_a_wait_orders_a_merge():
    first = transfer(READ, 0, replace(LINEAR, packet=Packet(1)))
    second = transfer(READ_1, 1, replace(LINEAR, packet=Packet(2)))
    writes = merging("%shim")
    assert found(first + wait(READ) + second + wait(READ_1), writes) == set()
    assert found(first + second + wait(READ, READ_1), writes) == {(Rule.ARBITER, False)}


@pytest.mark.parametrize(("turns", "expected"), [(1, set()), (2, {(Rule.ARBITER, False)})])
def test_a_lock_hand_off_orders_a_merge_if_there_is_one_turn(turns, expected):
    rings = ring(0, acquire=0, release=1, packet=1) + ring(1, acquire=1, release=0, packet=2)
    writes = [Write(registers.lock_address(MEMORY, 0), turns), *rings, *merging("%memory")]
    assert found([], writes) == expected


def test_separate_locks_do_not_order_a_merge():
    rings = ring(0, 0, 0, packet=1) + ring(1, 1, 1, packet=2)
    locks = [Write(registers.lock_address(MEMORY, lock), 1) for lock in range(2)]
    assert found([], locks + rings + merging("%memory")) == {(Rule.ARBITER, False)}


@pytest.mark.parametrize(("arbiter", "expected"), [(1, []), (0, ["without merging"])])
def test_flows_that_only_cross_need_their_own_arbiters(arbiter, expected):
    switchbox = f"""
      aie.switchbox(%memory) {{
        %a = aie.amsel<0> (0)
        %b = aie.amsel<{arbiter}> (1)
        aie.masterset(DMA : 0, %a)
        aie.masterset(DMA : 1, %b)
        aie.packet_rules(DMA : 0) {{ aie.rule(31, 1, %a) }}
        aie.packet_rules(DMA : 1) {{ aie.rule(31, 2, %b) }}
      }}"""
    rings = ring(0, 0, 1, packet=1) + ring(1, 1, 0, packet=2)
    hazards = Verifier(TARGET, rings + configured(switchbox)).hazards([])
    assert len(hazards) == len(expected)
    assert all(text in hazard.message for text, hazard in zip(expected, hazards, strict=True))


def test_data_keeps_off_the_arbiter_of_tokens():
    writes = configured(packet_flow(1, "%shim, DMA : 0", "%core, DMA : 0"))
    stream = transfer(READ, 0, replace(LINEAR, packet=Packet(1))) + wait(READ)
    slot = switch.slot_address(SHIM, switch.dma_port(SHIM.kind, Direction.MM2S, 0), 0)
    rerouted = Write(slot, switch.PacketRule(1, 31, arbiter=5, select=0).encode())
    assert found(stream, writes) == set()
    assert found([*stream, rerouted, *stream], writes) == {(Rule.ARBITER, False)}


def test_overlapping_writes():
    columns = BufferDescriptor(16, strides=(1, 8), wraps=(4,))

    def second_at(offset, buffer=0):
        second = transfer(WRITE_1, 1, columns, buffer, offset)
        return transfer(WRITE, 0, columns) + second + wait(WRITE, WRITE_1)

    assert found(second_at(16)) == set()
    assert found(second_at(12)) == {(Rule.OVERLAP, True)}
    assert found(second_at(12, buffer=1)) == set()
    assert found((transfer(WRITE, 0) + wait(WRITE)) * 2) == set()


@pytest.mark.parametrize(
    ("stride", "runs", "expected"),
    [(16, 2, set()), (15, 2, {(Rule.OVERLAP, True)}), (16, 3, {(Rule.OVERLAP, True)})],
)
def test_a_task_that_overlaps_itself(stride, runs, expected):
    iterated = replace(LINEAR, iterations=2, iteration_stride=stride)
    assert found(transfer(WRITE, 0, iterated, runs=runs) + wait(WRITE)) == expected


def test_five_buffers():
    assert found(transfer(READ, 0, buffer=4) + wait(READ)) == set()
    assert found(transfer(READ, 0, buffer=5) + wait(READ)) == {(Rule.BUFFER, True)}
    assert found(transfer(READ, 0, buffer=1) + wait(READ), sizes=[64]) == {(Rule.BUFFER, True)}


def test_accesses_stay_inside_their_buffer():
    stream = transfer(READ, 0, offset=4) + wait(READ)
    assert found(stream, sizes=[68]) == set()
    assert found(stream, sizes=[67]) == {(Rule.BUFFER, True)}


def test_iteration_goes_on_from_task_to_task():
    first = transfer(READ, 0, replace(LINEAR, iterations=2, iteration_stride=16)) + wait(READ)
    assert found(first * 2, sizes=[64]) == set()
    assert found(first + first[-2:], sizes=[64]) == {(Rule.BUFFER, True)}


def test_a_rewritten_bd_needs_a_new_patch():
    stream = transfer(READ, 0) + wait(READ)
    assert found(stream + stream[:1] + stream[2:]) == {(Rule.BUFFER, True)}


def test_check_refuses_the_unproved_and_forgets_earlier_streams():
    verifier = Verifier(TARGET, configured())
    with pytest.raises(Error, match=r"instruction 3 is not safe: .* MM2S channel 0 of tile \(0, 0"):
        verifier.check(transfer(READ, 0))
    assert verifier.hazards(transfer(READ, 0) + wait(READ)) == []


def visited(descriptor, iterations):
    words = []
    for iteration in range(iterations):
        for index in range(descriptor.length):
            word = iteration * descriptor.iteration_stride
            for wrap, stride in zip((*descriptor.wraps, 0), descriptor.strides, strict=True):
                index, step = divmod(index, wrap) if wrap else (0, index)
                word += step * stride
            words.append(word)
    return words


_strides = st.integers(1, 12)
_wraps = st.integers(0, 4)
walks = st.tuples(
    st.builds(
        BufferDescriptor,
        length=st.integers(1, 20),
        strides=st.tuples(_strides, _strides, _strides),
        wraps=st.tuples(_wraps, _wraps),
        iteration_stride=st.integers(1, 40),
    ),
    st.integers(1, 3),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(walks, walks, st.integers(-40, 40))
def test_footprints_agree_with_walking_word_by_word(first, second, shift):
    ours, theirs = visited(*first), visited(*second)
    footprint = Footprint(*first)
    assert footprint.extent == max(ours) + 1
    assert footprint.overlaps_itself == (len(set(ours)) < len(ours))
    meet = not set(ours).isdisjoint(word + shift for word in theirs)
    assert overlap(footprint, Footprint(*second), shift) == meet
