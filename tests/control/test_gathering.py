"""The reads of a kernel that gathers form chains of BDs, and share their tokens."""

import pytest

from amdaie_passes.control.instructions import AddressPatch, TokenWait, Write
from amdaie_passes.control.issue import Place, Task, Work, issue
from amdaie_passes.control.tasks import TaskShape
from amdaie_passes.control.verify import Rule, Verifier
from amdaie_passes.patterns.strided import contiguous
from amdaie_passes.target import Direction, Tile, target_named
from amdaie_passes.target.channel import Channel

NPU1 = target_named("npu1")
PLACES = {0: Place(0, 0, 1 << 16)}


def outline(reads, runs=1):
    """Each digit reads on the first channel of that column. A BD is `b`, a push `p`, a wait `.`."""
    shape = TaskShape(contiguous(16), runs, 0)
    channels = [Channel(Tile(int(column), 0), Direction.MM2S, 0) for column in reads]
    work = Work([Task(channel, 0, 0, shape, is_gathered=True) for channel in channels], PLACES)
    parts = issue([work, work], NPU1).parts
    hazards = Verifier(NPU1, []).hazards([*parts[0], *parts[1]])
    assert not {each.rule for each in hazards} & {Rule.LIVE_BD, Rule.QUEUE, Rule.PROGRAM}
    signs = {AddressPatch: "b", Write: "p", TokenWait: "."}
    return "".join(signs.get(type(each), "") for each in issue([work], NPU1).parts[0])


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        ("000000" + "1" + "0", "bbbbp" + "bbp" + "bp" + "bp" + ".."),
        ("00001111" * 5, "bbbbp" * 8 + ".bbbbp" * 2 + ".."),
        ("0000" * 8, "bbbbp" * 4 + ".bbbbp" + "bbbbp" * 2 + ".bbbbp" + "."),
    ],
    ids=["up to four in a chain", "one token for a whole queue", "a lone channel never drains"],
)
def test_reads_are_chained(reads, expected):
    assert outline(reads) == expected


@pytest.mark.parametrize(("is_gathered", "first"), [(True, "MM2S"), (False, "S2MM")])
def test_gathered_reads_are_waited_for_before_the_results_are(is_gathered, first):
    """Other reads may have been merged with later ones, which need the later results' tasks."""
    shape, tile = TaskShape(contiguous(16), 1, 0), Tile(0, 0)
    steps = [Task(Channel(tile, Direction.MM2S, 0), 0, 0, shape, is_gathered)]
    steps += [
        Task(Channel(tile, Direction.S2MM, 0), 1, 16 * n, shape, is_gathered) for n in range(6)
    ]
    (stream,) = issue([Work(steps, PLACES | {1: Place(1, 0, 1 << 16)})], NPU1).parts
    assert next(each for each in stream if isinstance(each, TokenWait)).direction.name == first


def test_a_read_that_repeats_has_its_own_push():
    assert outline("000", runs=2) == "bpbpbp."
