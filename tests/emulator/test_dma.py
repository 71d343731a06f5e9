"""What BDs, chains and queues move."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from amdaie_flow.emulator import HardwareFault
from amdaie_flow.emulator.pattern import pattern_of
from amdaie_passes.control.instructions import AddressPatch
from amdaie_passes.target import Tile, registers
from amdaie_passes.target.descriptor import BufferDescriptor, Padding
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MEMORY, MM2S, S2MM, SHIM, Npu, counting


def visited(length, strides, wraps):
    """The offsets of a BD, counted out as its hardware does."""
    counters = [0] * len(strides)
    for _ in range(length):
        yield sum(counter * stride for counter, stride in zip(counters, strides, strict=True))
        for axis, wrap in enumerate([*wraps, 0]):
            counters[axis] += 1
            if counters[axis] != wrap:
                break
            counters[axis] = 0


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from([*range(1, 13), 16, 18, 24, 27, 36, 48, 64, 72]),
    st.tuples(*[st.sampled_from([1, 1, 2, 3, 4, 6, 12, 40])] * 4),
    st.tuples(*[st.integers(0, 4)] * 3),
)
def test_a_pattern_visits_what_the_counters_do(length, strides, wraps):
    offsets = [3 + offset for offset in visited(length, strides, wraps)]
    pattern = pattern_of(BufferDescriptor(length, strides=strides, wraps=wraps))
    assert 3 + pattern.extent == max(offsets) + 1
    memory = np.arange(max(offsets) + 5, dtype=np.uint32)
    assert pattern.region(memory, 3, writing=False).read().tolist() == offsets

    words, expected = np.arange(10**6, 10**6 + length, dtype=np.uint32), memory.copy()
    for offset, word in zip(offsets, words, strict=True):
        expected[offset] = word
    pattern.region(memory, 3, writing=True).write(words)
    assert_array_equal(memory, expected)


@pytest.mark.parametrize("target", ["npu1", "npu2"])
@pytest.mark.parametrize("tile", [MEMORY, CORE])
def test_a_long_transfer_feeds_short_ones(target, tile):
    for seed in d.SEEDS:
        npu = Npu(d.loopback(24, tile, strides=(4, 1), wraps=(6,)), target=target, seed=seed)
        expected = counting(240).reshape(10, 6, 4).transpose(0, 2, 1).ravel()
        for _ in range(2):
            assert_array_equal(npu.result(d.copy(240), counting(240)), expected)


def test_padding_surrounds_the_data_with_zeros():
    padding = (Padding(1, 2), Padding(2, 1))
    npu = Npu(d.loopback(6, length=30, strides=(1, 3), wraps=(3, 2), padding=padding), seed=1)
    result = npu.result([*d.read(0, 6), *d.write(1, 30), *d.wait()], counting(6), 30)
    assert_array_equal(result, np.pad(counting(6).reshape(2, 3), ((2, 1), (1, 2))).ravel())


def test_iteration_wraps_under_a_repeat():
    reads = d.read(0, 4, runs=5, iterations=3, iteration_stride=8)
    result = Npu(d.loopback(4)).result([*reads, *d.write(1, 20), *d.wait()], counting(20))
    assert_array_equal(result.reshape(5, 4)[:, 0], [1, 9, 17, 1, 9])


def test_the_iteration_counter_survives_a_patch_and_a_run():
    npu, rest = Npu(d.loopback(4)), [*d.write(1, 4), *d.wait()]
    npu.result([*d.read(0, 4, iterations=2, iteration_stride=4), *rest], counting(8))
    again = [AddressPatch(registers.bd_address(SHIM, 0) + 4, 0, 0), *d.push(SHIM, MM2S, 0, 0)]
    assert_array_equal(npu.result([*again, *rest], counting(8), 4), [5, 6, 7, 8])


def test_one_task_runs_while_four_wait():
    reads = [d.read(0, 64, index=index, offset=256 * (4 - index)) for index in range(5)]
    npu = Npu([*d.loopback(64), *d.set_lock(MEMORY, 0, 0)])
    run = [*itertools.chain(*reads), *d.set_lock(MEMORY, 0, 1), *d.write(1, 320), *d.wait()]
    assert_array_equal(npu.result(run, counting(320)), counting(320).reshape(5, 64)[::-1].ravel())


def test_an_empty_bd_only_uses_its_locks():
    npu = Npu(
        [
            *d.loopback(8),
            *d.set_lock(MEMORY, 0, 0),
            *d.bd(MEMORY, 24, 0, release=0),
            *d.push(MEMORY, MM2S, 1, 24),
        ]
    )
    assert_array_equal(npu.result(d.copy(8), counting(8)), counting(8))


def test_a_memory_tile_reaches_its_neighbour():
    east_shim, east = Tile(1, 0), Tile(1, 1)
    npu = Npu(
        [
            *d.circuit(SHIM, 0, MEMORY, 0),
            *d.bd(MEMORY, 0, 8, at=512 * 1024, release=64 + 1),
            *d.push(MEMORY, S2MM, 0, 0),
            *d.bd(east, 0, 8, acquire=1),
            *d.push(east, MM2S, 0, 0),
            *d.circuit(east, 0, east_shim, 0),
            *d.token_route(east_shim),
        ]
    )
    run = [*d.read(0, 8), *d.write(1, 8, shim=east_shim), *d.wait(shim=east_shim)]
    assert_array_equal(npu.result(run, counting(8)), counting(8))


@pytest.mark.parametrize("seed", d.SEEDS)
def test_the_instruction_stream_resets_and_reprograms_channels(seed):
    run = [
        *d.copy(8),
        *d.reset_channel(MEMORY, S2MM, 0),
        *d.reset_channel(MEMORY, MM2S, 0),
        *d.relay(MEMORY, 8, strides=(2, 1), wraps=(4,)),
        *d.read(0, 8),
        *d.write(1, 8, offset=32),
        *d.wait(),
    ]
    result = Npu(d.loopback(8), target="npu2", seed=seed).result(run, counting(8), 16)
    assert_array_equal(result, [1, 2, 3, 4, 5, 6, 7, 8, 1, 3, 5, 7, 2, 4, 6, 8])


def test_seeds_start_memory_as_noise():
    send = [*d.round_trip(CORE), *d.bd(CORE, 0, 64), *d.push(CORE, MM2S, 0, 0)]
    run = [*d.write(1, 64), *d.wait()]
    assert not Npu(send).result(run, counting(64)).any()
    assert Npu(send, seed=1).result(run, counting(64)).all()


def test_seeds_expose_channels_that_race_on_a_lock():
    def sender(channel):
        return [
            *d.circuit(CORE, channel, SHIM, channel, lane=channel),
            *d.bd(CORE, channel, 8, at=32 * channel, acquire=1),
            *d.push(CORE, MM2S, channel, channel),
        ]

    def first_served(seed):
        npu = Npu([*sender(0), *sender(1), *d.token_route()], seed=seed)
        try:
            npu.result([*d.set_lock(CORE, 1, 1), *d.write(1, 8), *d.wait()], counting(8))
        except HardwareFault:
            return 1
        return 0

    assert {first_served(seed) for seed in range(12)} == {0, 1}


def test_a_read_is_over_once_its_words_have_come_back():
    """So its BD may be rewritten without a token of its own, under any schedule."""
    for seed in range(12):
        result = Npu(d.loopback(8), seed=seed).result(d.copy(8) * 6, counting(8))
        assert_array_equal(result, counting(8))
