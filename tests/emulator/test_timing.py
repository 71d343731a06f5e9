"""Modelled cycles follow the timing table."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from amdaie_flow.emulator.timeline import Timeline
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named
from amdaie_passes.target.timing import timing_of, timings_of
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MM2S, S2MM, Npu, counting
from tools.benchmark.transfers import TRANSFERS

WORDS = 64_000


def drain(target, columns, timing=None, **pattern):
    """Each column's shim reads `WORDS` words, which its memory tile drops."""
    configuration, reads, waits = [], [], []
    for column in range(columns):
        shim, memory = Tile(column, 0), Tile(column, 1)
        configuration += [*d.circuit(shim, 0, memory, 0), *d.token_route(shim)]
        configuration += [*d.bd(memory, 0, 4000, next_bd=0), *d.push(memory, S2MM, 0, 0)]
        reads += d.read(0, WORDS, shim=shim, token=True, **pattern)
        waits += d.wait(MM2S, shim=shim)
    npu = Npu(configuration, target=target, _timing=timing)
    return npu.execute([*reads, *waits], counting(2 * WORDS))


@pytest.mark.parametrize(("target", "words_per_cycle"), [("npu1", 1), ("npu2", 2)])
def test_one_channel_moves_at_the_stream_s_rate(target, words_per_cycle):
    counters = drain(target, 1)
    timing = timing_of(target_named(target))
    token = timing.token_latency_cycles + timing.token_cycles
    assert 0 < counters.cycles - token - WORDS / words_per_cycle < 1500
    assert counters.derated_cycles == counters.cycles
    assert counters.ddr_bytes == 4 * WORDS


@pytest.mark.parametrize("run_words", [4, 64])
def test_channels_share_ddr_at_the_cost_of_their_runs(run_words):
    timing = timing_of(target_named("npu2"))
    cycles = drain("npu2", 8, strides=(1, 2 * run_words), wraps=(run_words,)).cycles
    # The channels end together, so the firmware takes all eight tokens afterwards.
    cycles -= timing.token_latency_cycles + 8 * timing.token_cycles
    assert cycles == pytest.approx(8 * 4 * WORDS * timing.ddr_cycles_per_byte(4 * run_words), 0.06)


def test_another_table_gives_other_cycles():
    slow = replace(timing_of(target_named("npu1")), ddr_bytes_per_second=1e9)
    assert drain("npu1", 1, slow).cycles == pytest.approx(
        4 * WORDS + slow.token_latency_cycles + slow.token_cycles, 0.01
    )


@pytest.mark.parametrize(
    "transfer", [t for t in TRANSFERS if t.machine == "npu2"], ids=lambda t: t.name
)
def test_npu2_s_transfers_are_near_those_on_silicon(transfer):
    tolerance = 0.01 if transfer.unit == "µs" else 0.1
    assert transfer.modelled() == pytest.approx(transfer.published, tolerance)


def test_a_token_that_is_already_there_costs_no_latency():
    timing, idle = timing_of(target_named("npu1")), d.set_lock(CORE, 0, 0) * 100
    npu, buffers = Npu(d.loopback(16)), (counting(16), counting(16))
    cycles = npu.execute([*d.read(0, 16), *d.write(1, 16), *idle, *d.wait()], *buffers).cycles
    issuing = 2 * timing.block_write_cycles(8) + (6 + len(idle)) * timing.instruction_cycles
    assert cycles == issuing + timing.token_wait_cycles


def test_a_machine_belongs_to_one_target():
    assert [each.clock_hz for each in timings_of(target_named("npu1"))] == [1e9, 1.8e9]
    with pytest.raises(Error, match=r"no machine 'npu1-1.8ghz' is modelled for npu2"):
        Npu([], target="npu2", machine="npu1-1.8ghz")


MULTIPLY = d.core_program(
    f"""
    {d.TAKE_INPUT}
      %a = bitcast <16 x i32> %x to <64 x i8>
      br label %again
    again:
      %i = phi i32 [0, %work], [%next, %again]
      %sum = phi <16 x i64> [zeroinitializer, %work], [%more, %again]
      %more = call <16 x i64> @llvm.aie2.I512.I512.ACC1024.acc32.mac.conf(
          <64 x i8> %a, <16 x i32> %x, <16 x i64> %sum, i32 776)
      %next = add i32 %i, 1
      %done = icmp eq i32 %next, 1000
      br i1 %done, label %give, label %again
    give:
      %y = trunc <16 x i64> %more to <16 x i32>
    {d.GIVE_OUTPUT}
    """,
    declarations="""declare <16 x i64> @llvm.aie2.I512.I512.ACC1024.acc32.mac.conf(
        <64 x i8>, <16 x i32>, <16 x i64>, i32)""",
)
MACS = 100 * 1000 * 256


def multiply(npu):
    return npu.execute(d.copy(1600), counting(1600), counting(1600))


def test_a_forced_rate_sets_a_core_s_cycles_and_derating_stretches_them():
    counters = multiply(Npu(d.ONE_CORE, {CORE: MULTIPLY}, _macs_per_cycle=64))
    assert (counters.executed_macs, counters.cores) == (MACS, {CORE})
    timing = timing_of(target_named("npu1"))
    token = timing.token_latency_cycles + timing.token_cycles
    assert counters.cycles - token == pytest.approx(MACS / 64, 0.01)
    assert counters.derated_cycles - token == pytest.approx(timing.core_derating * MACS / 64, 0.01)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_second_run_counts_the_same(seed):
    npu = Npu(d.ONE_CORE, {CORE: MULTIPLY}, seed=seed)
    assert multiply(npu) == multiply(npu)


def test_the_timeline_shows_cores_and_channels(tmp_path):
    timeline = Timeline()
    counters = [multiply(Npu(d.ONE_CORE, {CORE: MULTIPLY}, _timeline=timeline)) for _ in range(2)]
    timeline.write(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert sorted(names.values()) == ["MM2S 0", "MM2S 0", "S2MM 0", "S2MM 0", "core", "firmware"]
    for thread, name in names.items():
        spans = [(e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["tid"] == thread]
        for (start, duration), (following, _) in pairwise(spans):
            assert start + duration <= following + 1e-6
        if name == "firmware":
            microseconds = sum(run.cycles for run in counters) / 1000
            assert sum(duration for _, duration in spans) == pytest.approx(microseconds, 1e-4)
