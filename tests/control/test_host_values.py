"""Control code that loads from its operands."""

import json
import struct
from itertools import zip_longest

import pytest

from amdaie_passes.control.instructions import BlockWrite
from amdaie_passes.control.program import Check, Load, Loop, Scratch, TransferProgram
from amdaie_passes.control.schedule import schedule
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import row_major
from amdaie_passes.target import TileKind
from amdaie_passes.target.descriptor import BufferDescriptor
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


PAIR = TransferProgram(
    words(2),
    (Load("a", 1, (0,)), Load("b", 1, (1,)), read("a", (2, ("-", "b", "a")), (16, 1))),
)


def paired(size, *table):
    """The first word and the outermost stride of each BD."""
    layouts = [row_major([size]), row_major([2])]
    (stream,) = schedule(PAIR, NPU1, layouts, [(1, struct.pack("<2i", *table))]).submissions
    writes = [each.words for each in stream if isinstance(each, BlockWrite)]
    strides = [BufferDescriptor.decode(each, TileKind.SHIM).strides[1] for each in writes]
    return [(patch.offset // 4, x) for patch, x in zip(patches(stream), strides, strict=True)]


@pytest.mark.parametrize("second", [32, 48, 1000, (1 << 20) - 16])
def test_one_bd_reads_two_places_of_a_table(second):
    assert paired(1 << 20, 16, second) == [(16, second - 16)]


@pytest.mark.parametrize(("size", "second"), [(128, 32), (128, 0), ((1 << 20) + 16, 48)])
def test_it_takes_two_if_a_stride_cannot_span_them_or_any_two_places(size, second):
    assert paired(size, 32, second) == [(32, 1), (second, 1)]


def visited(step, *table):
    """The words that the BDs read, in order. The step has the table's entries as `a` and `b`."""
    program = TransferProgram(PAIR.arguments, (*PAIR.steps[:2], step))
    layouts = [row_major([1 << 20]), row_major([2])]
    (stream,) = schedule(program, NPU1, layouts, [(1, struct.pack("<2i", *table))]).submissions
    writes = [each.words for each in stream if isinstance(each, BlockWrite)]
    addresses = []
    for patch, encoded in zip(patches(stream), writes, strict=True):
        bd = BufferDescriptor.decode(encoded, TileKind.SHIM)
        for position in range(bd.length):
            address = patch.offset // 4
            for stride, wrap in zip_longest(bd.strides, bd.wraps):
                position, index = divmod(position, wrap or bd.length)
                address += index * stride
            addresses.append(address)
    return addresses


def test_a_pair_in_a_loop_keeps_its_distance():
    pair = read(("+", "a", ("*", "i", 8)), (2, ("-", "b", "a")), (4, 1))
    expected = [place + 8 * i + word for i in range(3) for place in (16, 400) for word in range(4)]
    assert visited(Loop("i", 0, 3, 1, (pair,)), 16, 400) == expected


def test_a_pair_of_columns_that_span_the_operand_keeps_its_distance():
    pair = read("a", (2, ("-", "b", "a")), (4, 1 << 18), (2, 1))
    expected = [place + (i << 18) + word for place in (8, 80) for i in range(4) for word in (0, 1)]
    assert visited(pair, 8, 80) == expected


def test_the_second_place_stays_inside_its_operand():
    with pytest.raises(Error, match="leaves the memory that it names"):
        paired(128, 0, 113)


def test_the_steps_are_stored():
    assert TransferProgram.from_json(json.loads(json.dumps(GATHER.to_json()))) == GATHER
    assert GATHER.loaded_arguments == {1}


def test_a_failed_check_names_the_entry():
    with pytest.raises(Error, match=r"^table\[1\] is -3, but must be from 0 to 7: a page$"):
        gathered(0, -3, 0)


def test_a_load_stays_inside_its_operand():
    with pytest.raises(Error, match=r"loads \[2\], outside operand 1"):
        gathered(0, 1)
