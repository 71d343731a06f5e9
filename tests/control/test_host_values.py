"""Control code that loads from its operands, and operands that stay on the device."""

import json
import struct

import pytest

from amdaie_passes.control.memories import DeviceLocation
from amdaie_passes.control.program import Check, Load, Loop, Scratch, TransferProgram
from amdaie_passes.control.schedule import schedule
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import row_major
from tests.control.test_schedule import NPU1, patches, read, words

GATHER = TransferProgram(
    words(2),
    (
        Loop(
            "i",
            0,
            3,
            1,
            (
                Load("page", 1, ("i",)),
                Check("page", 0, 7, "table", ("i",), "a page"),
                read(("*", "page", 16), (16, 1)),
            ),
        ),
        Scratch("zeros", 10, 4),
        read(0, (10, 1), memory="zeros"),
    ),
)


def gathered(*table):
    layouts = [row_major([128]), row_major([len(table)])]
    return schedule(GATHER, NPU1, layouts, [(1, struct.pack(f"<{len(table)}i", *table))])


def places(made):
    return [(patch.buffer, patch.offset) for patch in patches(made.submissions[0])]


def test_a_table_becomes_addresses():
    made = gathered(5, 2, 0, -1)
    assert places(made) == [(0, 320), (0, 128), (0, 0), (2, 0)]
    assert made.host.staged_bytes == 0


def test_the_steps_are_stored():
    assert TransferProgram.from_json(json.loads(json.dumps(GATHER.to_json()))) == GATHER
    assert GATHER.loaded_arguments == {1}


def test_a_failed_check_names_the_entry():
    with pytest.raises(Error, match=r"^table\[1\] is -3, but must be from 0 to 7: a page$"):
        gathered(0, -3, 0)


def test_a_load_stays_inside_its_operand():
    with pytest.raises(Error, match=r"loads \[2\], outside operand 1"):
        gathered(0, 1)


def placed(sizes, locations):
    steps = tuple(read(0, (1, 1), memory=f"argument{n}") for n in range(len(sizes)))
    layouts = [row_major([size]) for size in sizes]
    return places(schedule(TransferProgram(words(len(sizes)), steps), NPU1, layouts, (), locations))


def test_operands_with_one_home_take_one_buffer():
    locations = [(1, DeviceLocation(0, 640)), (3, DeviceLocation(0, 0))]
    assert placed([16] * 6, locations) == [(0, 0), (1, 640), (2, 0), (1, 0), (3, 0), (4, 0)]


def test_the_smallest_leaves_its_home_only_after_all_that_have_none():
    locations = [(n, DeviceLocation(n, 64)) for n in range(5)]
    expected = [(0, 64), (4, 400 + 48), (1, 64), (2, 64), (3, 64), (4, 0)]
    assert placed([32, 16, 32, 32, 32, 100], locations) == expected
