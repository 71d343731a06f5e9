"""Control code that loads from its operands."""

import json
import struct

import pytest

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
    assert made.staged_bytes == 0


def test_the_steps_are_stored():
    assert TransferProgram.from_json(json.loads(json.dumps(GATHER.to_json()))) == GATHER
    assert GATHER.loaded_arguments == {1}


def test_a_failed_check_names_the_entry():
    with pytest.raises(Error, match=r"^table\[1\] is -3, but must be from 0 to 7: a page$"):
        gathered(0, -3, 0)


def test_a_load_stays_inside_its_operand():
    with pytest.raises(Error, match=r"loads \[2\], outside operand 1"):
        gathered(0, 1)
