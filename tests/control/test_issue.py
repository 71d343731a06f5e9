"""A kernel's stream prepares the next kernels before it waits for its own results."""

from amdaie_passes.control.instructions import BlockWrite, TokenWait
from amdaie_passes.control.issue import Place, Task, Work, issue
from amdaie_passes.control.tasks import TaskShape
from amdaie_passes.control.unroll import StartCores
from amdaie_passes.patterns.strided import contiguous
from amdaie_passes.target import Direction, Tile, target_named
from amdaie_passes.target.channel import Channel

READS, WRITES = (
    Channel(Tile(0, 0), direction, 0) for direction in (Direction.MM2S, Direction.S2MM)
)
PLACES = {region: Place(0, 64 * region, 64) for region in range(16)}


def kernel(cores, reads, result):
    """Each core's parameters lie at 100 times its number."""
    starts = [StartCores((result,), ((100 * core, 100 * core + 4),)) for core in cores]
    ends = [*((READS, region) for region in reads), (WRITES, result)]
    return Work(
        [*starts, *(Task(*end, 0, TaskShape(contiguous(16), 1, 0)) for end in ends)], PLACES
    )


def parts(*kernels):
    return issue(kernels, target_named("npu1")).parts


def starts(part):
    """Gives each start's core, and the result of the kernel that it is for."""
    writes = (each for each in part if isinstance(each, BlockWrite) and len(each.words) == 1)
    return [(each.address // 100, each.words[0]) for each in writes]


def test_a_core_is_started_early_only_once_its_last_kernel_has_ended():
    issued = parts(kernel([1, 2], [0], 5), kernel([2], [5], 6), kernel([1, 2], [6], 7))
    assert [starts(part) for part in issued] == [[(1, 5), (2, 5)], [(2, 6), (1, 7)], [(2, 7)]]


def test_bds_for_reads_that_must_wait_are_freed_beforehand():
    issued = parts(kernel([1], [0, 1, 2], 5), kernel([1], [5], 6), kernel([1], [6, 3, 4], 7))
    waits = [[each.direction for each in part if isinstance(each, TokenWait)] for part in issued]
    assert waits[1] == [Direction.MM2S, Direction.S2MM]
    assert waits[2] == [Direction.MM2S, Direction.S2MM]
    assert issued[2][-2:] == [TokenWait(*READS), TokenWait(*WRITES)]
