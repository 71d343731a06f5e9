"""Consecutive kernels wait for each other only where memory makes them."""

from itertools import chain

import pytest

from amdaie_passes.control.instructions import AddressPatch, TokenWait
from amdaie_passes.control.issue import Place, Task, Work, issue
from amdaie_passes.control.tasks import TaskShape
from amdaie_passes.control.verify import Rule, Verifier
from amdaie_passes.patterns.strided import contiguous
from amdaie_passes.target import Direction, Tile, target_named
from amdaie_passes.target.channel import Channel

NPU1 = target_named("npu1")
READS = [Channel(Tile(0, 0), Direction.MM2S, number) for number in range(2)]
WRITES = Channel(Tile(0, 0), Direction.S2MM, 0)
PLACES = {number: Place(0, 64 * number, 64) for number in range(26)}


def kernel(reads, writes):
    """Each letter is a region. The first two are read on one channel each."""
    moves = [*zip(READS, reads, strict=False), (WRITES, writes)]
    shape = TaskShape(contiguous(16), 1, 0)
    return Work([Task(on, ord(name) - ord("a"), 0, shape) for on, name in moves], PLACES)


def outline(part):
    """Gives the letter of each task, `.` for a wait for reads and `!` for a wait for results."""
    waits = {Direction.MM2S: ".", Direction.S2MM: "!"}
    return "".join(
        chr(ord("a") + each.offset // 64)
        if isinstance(each, AddressPatch)
        else waits[each.direction]
        for each in part
        if isinstance(each, AddressPatch | TokenWait)
    )


def dependences(stream):
    return [
        each.message for each in Verifier(NPU1, []).hazards(stream) if each.rule is Rule.DEPENDENCE
    ]


@pytest.mark.parametrize(
    ("kernels", "outlines"),
    [
        ([("av", "b"), ("bw", "c")], ["avbw!", "bc..!"]),
        ([("av", "b"), ("b", "c"), ("cw", "d")], ["avbw!", "bc!", "cd..!"]),
        ([("av", "b"), ("b", "w"), ("cw", "d")], ["avb!", "bwc!", "wd..!"]),
        ([("a", "b"), ("b", "a")], ["ab!", ".ba.!"]),
    ],
    ids=[
        "weights",
        "past an idle kernel",
        "not what a kernel between writes",
        "an overwritten read",
    ],
)
def test_reads_start_as_early_as_their_memory_allows(kernels, outlines):
    parts = issue([kernel(*each) for each in kernels], NPU1).parts
    assert list(map(outline, parts)) == outlines
    assert dependences(chain(*parts)) == []


@pytest.mark.parametrize(
    ("direction", "message"),
    [
        (Direction.S2MM, "reads bytes of buffer 0 that"),
        (Direction.MM2S, "writes bytes of buffer 0"),
    ],
)
def test_the_verifier_misses_no_wait_between_kernels(direction, message):
    stream = list(chain(*issue([kernel("a", "b"), kernel("b", "a")], NPU1).parts))
    stream.remove(next(w for w in stream if isinstance(w, TokenWait) and w.direction is direction))
    (found,) = dependences(stream)
    assert message in found
