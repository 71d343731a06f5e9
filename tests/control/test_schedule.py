"""From transfer programs to instructions."""

import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_passes.control.instructions import AddressPatch, BlockWrite, TokenWait, Write
from amdaie_passes.control.layout import Layout
from amdaie_passes.control.memories import HostMemory
from amdaie_passes.control.program import (
    Argument,
    Literal,
    Loop,
    ShimChannel,
    Stage,
    Start,
    Strided,
    Submissions,
    Transfer,
    TransferProgram,
)
from amdaie_passes.control.schedule import schedule
from amdaie_passes.control.unroll import Unroller
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Tile, TileKind, target_named

NPU1 = target_named("npu1")
CHANNELS = [ShimChannel(0, Direction.MM2S, number) for number in range(2)]


def words(count=1):
    return (Argument("i32", 4, (None,), is_read=True, is_written=False),) * count


def read(offset, *dimensions, channel=0, memory="argument0"):
    return Transfer(CHANNELS[channel], memory, Strided(offset, dimensions))


def scheduled(*steps, size=1 << 24, count=1):
    return schedule(TransferProgram(words(count), steps), NPU1, [Layout.contiguous([size])] * count)


def patches(submission):
    return [each for each in submission if isinstance(each, AddressPatch)]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    outer=st.sampled_from([1, 2, 65, 130]),
    inner=st.integers(0, 5),
    reads=st.lists(
        st.tuples(st.integers(0, 1), *[st.sampled_from([0, 4, 8, 20, 2**21])] * 2, st.booleans()),
        min_size=1,
        max_size=3,
    ),
)
def test_folding_loops_keeps_each_channels_addresses(outer, inner, reads):
    def offset(a, b, is_product):
        return ("*", "i", "j") if is_product else ("+", ("*", "i", a), ("*", "j", b))

    body = tuple(read(offset(*how), (2, 9), (4, 1), channel=channel) for channel, *how in reads)
    nest = Loop("i", 0, outer, 1, (Loop("j", 0, inner, 1, body),))
    host = HostMemory.of(words(), [Layout.contiguous([1 << 30])])
    got, wanted = defaultdict(list), defaultdict(list)
    for submission in Unroller(host, NPU1.tiles[TileKind.SHIM].dma, 1).submissions([nest]):
        for move in submission:
            got[move.channel] += move.words.addresses()
    for i in range(outer):
        for j in range(inner):
            for transfer in body:
                wanted[transfer.channel] += transfer.pattern.at({"i": i, "j": j}).addresses()
    assert got == wanted


def test_a_regular_nest_becomes_one_task():
    inner = Loop("k", 0, 16, 1, (read(("*", "k", 64), (32, 1024), (64, 1)),))
    (submission,) = scheduled(Loop("n", 0, 200, 1, (inner,))).submissions
    assert len(patches(submission)) == 1


def test_the_stream_runs_a_whole_queue_ahead_and_waits_for_every_task():
    (submission,) = scheduled(
        *(read(start, (4, 1)) for start in (0, 8, 24, 48, 80, 120))
    ).submissions
    marks = {AddressPatch: "p", TokenWait: "w"}
    assert "".join(marks.get(type(each), "") for each in submission) == "ppppwpwpwwww"


def test_long_work_is_cut_into_submissions_that_each_start_the_cores():
    start = Start(("a0", "a1", "b0", "b1"), ((0x200000, 0x21F000),))
    passes = Submissions((3, 5), NPU1.clock_hz // 20, ("a0", "a1", "b0", "b1"), (start,))
    boxes = [each[0].words for each in scheduled(passes).submissions]
    covered = [(a, b) for a0, a1, b0, b1 in boxes for a in range(a0, a1) for b in range(b0, b1)]
    assert covered == [(a, b) for a in range(3) for b in range(5)]
    assert max((a1 - a0) * (b1 - b0) for a0, a1, b0, b1 in boxes) <= 5


def test_arguments_past_the_fifth_share_a_buffer():
    steps = [read(0, (4, 1), memory=f"argument{number}") for number in range(7)]
    (submission,) = scheduled(*steps, size=20, count=7).submissions
    places = [(each.buffer, each.offset) for each in patches(submission)]
    assert places == [(4, 0), (4, 128), (4, 256), (0, 0), (1, 0), (2, 0), (3, 0)]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (read(60, (8, 1)), "leaves the memory"),
        (Loop("i", 0, 9, 1, (read(("*", "i", 8), (8, 1)),)), "leaves the memory"),
        (Loop("i", 0, 10**9, 1, (read(0, (1, 1)), read(0, (1, 1)))), "more than 200,000"),
        (Loop("i", 0, 4, 0, ()), "positive step"),
        (Stage("v", 0, (0,), (65,), (1,), (1,)), "axis 0 of operand 0 is 64, not 65"),
    ],
)
def test_refusals(step, message):
    with pytest.raises(Error, match=message):
        scheduled(step, size=64)


def test_a_transfer_that_cuts_through_a_word_is_refused():
    program = TransferProgram((Argument("i8", 1, (64,), True, False),), (read(2, (8, 1)),))
    with pytest.raises(Error, match="aligned words"):
        schedule(program, NPU1, [Layout.contiguous([64])])


def test_programs_survive_json():
    literal = Literal(
        (Write(4, 5), BlockWrite(8, (1, 2)), TokenWait(Tile(1, 0), Direction.S2MM, 1))
    )
    program = TransferProgram(
        words(), (literal, Loop("i", 0, "n", 1, (read(("*", "i", 4), (4, 1)),)))
    )
    again = TransferProgram.from_json(json.loads(json.dumps(program.to_json())))
    assert again == program
    assert again.steps[0].instructions[2].direction is Direction.S2MM
    with pytest.raises(Error, match="malformed"):
        TransferProgram.from_json({"kind": "loop"})
