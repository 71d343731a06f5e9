"""Transfers reach the right bytes of tensors that do not lie as the control code expects."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_flow.runtime import staging
from amdaie_passes.control.issue import Task
from amdaie_passes.control.program import (
    Argument,
    Loop,
    ShimChannel,
    Stage,
    Strided,
    Transfer,
    TransferProgram,
)
from amdaie_passes.control.recipes import Whole
from amdaie_passes.control.schedule import unrolled
from amdaie_passes.control.storage import Residence, Storage, Use
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern, row_major
from amdaie_passes.target import Direction, target_named

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
SIZES, TILES = st.sampled_from([1, 3, 8, 12, 17]), st.sampled_from([2, 4, 6, 8])


def tile_by_tile(view, tile, storage, direction=Direction.MM2S, masked=(0, 1)):
    """Unrolls a kernel that moves a matrix of words. Gives its region and the addresses."""
    shape = list(map(round_up, view.sizes, tile))
    offset = ("+", ("*", "i", "m.stride0"), "j")
    part = Strided(offset, ((tile[0], "m.stride0"), (tile[1], 1)))
    along = Loop("j", 0, shape[1], tile[1], (Transfer(ShimChannel(0, direction, 0), "m", part),))
    steps = (
        Stage("m", 0, (0, 1), view.sizes, (1, 1), tile, masked),
        Loop("i", 0, shape[0], tile[0], (along,)),
    )
    is_read = direction is Direction.MM2S
    program = TransferProgram((Argument("i32", 4, view.sizes, is_read, not is_read),), steps)
    kernel = unrolled(program, target_named("npu1"), [view], [storage])
    tasks = [step for step in kernel.pieces[0].steps if isinstance(step, Task)]
    words = [
        task.start + run * task.shape.run_stride + word
        for task in tasks
        for run in range(task.shape.runs)
        for word in task.shape.words.addresses()
    ]
    tiles = np.reshape(words, (shape[0] // tile[0], shape[1] // tile[1], *tile))
    return kernel.regions[tasks[0].region], tiles.swapaxes(1, 2).reshape(shape)


def numbered(rows, columns):
    return np.arange(1, rows * columns + 1, dtype=np.uint32).reshape(rows, columns)


def filled(region, matrix):
    staging.fill(
        memory := np.empty(region.size, np.uint8), region.recipe, [matrix.ravel().view("u1")]
    )
    return memory.view(np.uint32)


@SEEDED
@given(SIZES, SIZES, st.lists(st.tuples(TILES, TILES), min_size=1, max_size=2))
def test_all_readers_of_a_constant_get_it_with_zeros_round_it(rows, columns, tiles):
    matrix, uses = numbered(rows, columns), tuple(Use(tile, tile) for tile in tiles)
    storage = Storage(Residence.CONSTANT, matrix.nbytes, uses=uses)
    for tile in tiles:
        region, words = tile_by_tile(row_major(matrix.shape), tile, storage)
        padding = [(0, a - b) for a, b in zip(words.shape, matrix.shape, strict=True)]
        np.testing.assert_array_equal(filled(region, matrix)[words], np.pad(matrix, padding))


def test_two_readers_share_a_constant_that_the_first_reads_in_whole_tiles():
    tiles = (4, 8), (8, 4)
    storage = Storage(Residence.CONSTANT, 4 * 20 * 20, uses=tuple(Use(t, t) for t in tiles))
    (first, words), (second, _) = (tile_by_tile(row_major((20, 20)), t, storage) for t in tiles)
    assert first == second
    assert words[4:8, 8:16].ravel().tolist() == list(range(words[4, 8], words[4, 8] + 32))


@SEEDED
@given(SIZES, SIZES, *[st.tuples(TILES, TILES)] * 2, st.integers(0, 2), st.integers(0, 2))
def test_a_slice_of_a_padded_result_is_read_where_it_lies(rows, columns, ours, theirs, top, left):
    matrix = numbered(rows + top, columns + left)
    unplaced = Storage(Residence.UNPLACED, matrix.nbytes)
    written, words = tile_by_tile(row_major(matrix.shape), ours, unplaced, Direction.S2MM)
    assert written.recipe == Whole() and len(set(words.flat)) == words.size
    view = Pattern.strided(top * matrix.shape[1] + left, (rows, columns), (matrix.shape[1], 1))
    storage = Storage(Residence.TEMPORARY, matrix.nbytes, written.addresses)
    read, found = tile_by_tile(view, theirs, storage)
    if rows > 1 and columns == 1:  # Nothing lies along the rows of a column.
        return
    assert read.recipe == Whole() and found.max() * 4 < max(read.size, written.size)
    np.testing.assert_array_equal(found[:rows, :columns], words[top:, left:][:rows, :columns])


@pytest.mark.parametrize(
    ("storage", "masked", "direction"),
    [
        (Storage(Residence.TEMPORARY, 4 * 36), (0,), Direction.MM2S),
        (Storage(Residence.PINNED, 4 * 36), (0, 1), Direction.MM2S),
        (Storage(Residence.PINNED, 4 * 36, slack=999), (0, 1), Direction.S2MM),
        (Storage(Residence.TEMPORARY, 4 * 36), (0, 1), Direction.S2MM),
    ],
    ids=["needs zeros", "reads past the end", "writes past the end", "writes over its neighbours"],
)
def test_padding_that_would_do_harm_is_staged(storage, masked, direction):
    region, _ = tile_by_tile(row_major((6, 6)), (4, 4), storage, direction, masked)
    assert region.is_staged
