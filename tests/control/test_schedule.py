"""From transfer programs to instructions."""

import json
from collections import defaultdict
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_passes.control.instructions import AddressPatch, BlockWrite, TokenWait, Write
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
from amdaie_passes.control.storage import Residence, Storage
from amdaie_passes.control.tasks import merged
from amdaie_passes.control.unroll import Unroller
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import row_major
from amdaie_passes.target import Direction, Tile, TileKind, target_named

NPU1 = target_named("npu1")
CHANNELS = [ShimChannel(0, Direction.MM2S, number) for number in range(2)]


def words(count=1):
    return (Argument("i32", 4, (None,), is_read=True, is_written=False),) * count


def read(offset, *dimensions, channel=0, memory="argument0"):
    return Transfer(CHANNELS[channel], memory, Strided(offset, dimensions))


def scheduled(*steps, size=1 << 24, count=1):
    return schedule(TransferProgram(words(count), steps), NPU1, [row_major([size])] * count)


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
    host = HostMemory(TransferProgram(words(), ()), [Storage(Residence.HOST, 1 << 32)], {})
    host.bind([row_major([1 << 30])])
    got, wanted = defaultdict(list), defaultdict(list)
    limits = NPU1.tiles[TileKind.SHIM].dma
    for box in Unroller(host, limits, 1).boxes([nest]):
        for move in merged(box.actions, limits):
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


def outline(submission):
    """A `p` for each push, and a `w` for each wait."""
    return "".join({AddressPatch: "p", TokenWait: "w"}.get(type(each), "") for each in submission)


def test_one_token_frees_two_bds_and_one_ends_the_stream():
    (submission,) = scheduled(*(read(0, (length, 1)) for length in range(1, 9))).submissions
    assert outline(submission) == "ppppwppwppw"


def test_no_wait_is_for_a_task_whose_partner_is_still_to_come():
    first = [read(0, (length, 1)) for length in range(1, 7)]
    (submission,) = scheduled(*first[:5], read(0, (4, 1), channel=1), first[5]).submissions
    assert outline(submission) == "ppppwppwpww"


def test_transfers_that_continue_each_other_are_one_task():
    steps = [(read(8 * n, (4, 1)), read(0, (n + 1, 1), channel=1)) for n in range(3)]
    (submission,) = scheduled(*chain(*steps)).submissions
    assert outline(submission) == "ppppww"


def test_long_work_is_cut_into_submissions_that_each_start_the_cores():
    start = Start(("a0", "a1", "b0", "b1"), ((0x200000, 0x21F000),))
    waves = Submissions((3, 5), NPU1.clock_hz // 20, ("a0", "a1", "b0", "b1"), (start,))
    boxes = [each[0].words for each in scheduled(waves).submissions]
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
        schedule(program, NPU1, [row_major([64])])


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
