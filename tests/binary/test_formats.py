"""Our writers against our readers, and our readers against damage."""

import struct

import pytest

from amdaie_flow import Error
from amdaie_flow.binary import cdo, elf, pdi, txn, xclbin
from amdaie_passes.control.instructions import AddressPatch, BlockWrite, TokenWait, Write
from amdaie_passes.target import Direction, Tile, target_named
from tests.binary.damage import damage_outcomes
from tests.binary.readers import READERS
from tests.binary.samples import (
    AIE_RT_STREAM,
    CODE,
    COMPACT_STREAM,
    DATA,
    INSTRUCTIONS,
    PACKED_PDI,
    WRITES,
    elf_file,
)

NPU1, NPU2 = target_named("npu1"), target_named("npu2")


@pytest.mark.parametrize("instructions", [INSTRUCTIONS, []])
def test_txn_round_trip(instructions):
    assert txn.decode(txn.encode(instructions, NPU1), NPU1) == instructions


def test_txn_for_the_other_device_is_refused():
    with pytest.raises(Error, match="generation 4, but npu1"):
        txn.decode(txn.encode(INSTRUCTIONS, NPU2), NPU1)


@pytest.mark.parametrize(
    "instruction",
    [Write(0, 1 << 32), Write(-4, 0), TokenWait(Tile(256, 0), Direction.S2MM, 0)],
)
def test_txn_masks_no_field(instruction):
    with pytest.raises(Error):
        txn.encode([instruction], NPU1)


@pytest.mark.parametrize("format", [cdo, pdi])
@pytest.mark.parametrize("writes", [WRITES, []])
def test_configuration_round_trip(format, writes):
    assert format.decode(format.encode(writes)) == writes


@pytest.mark.parametrize("writes_before", range(4))
@pytest.mark.parametrize("length", [1, 300])
def test_block_data_starts_on_16_bytes(writes_before, length):
    image = pdi.encode([Write(0, 0)] * writes_before + [BlockWrite(0, (0xC0FFEE,) * length)])
    assert image.index(struct.pack("<I", 0xC0FFEE)) % 16 == 0


def test_pdi_header_damage_is_noticed():
    image = pdi.encode(WRITES)
    for at in range(0x150 + 20):
        with pytest.raises(Error):
            pdi.decode(image[:at] + bytes([image[at] ^ 1]) + image[at + 1 :])


def test_xclbin_round_trip():
    image = pdi.encode(WRITES)
    read = xclbin.decode(xclbin.encode(image, NPU2))
    assert (read.pdi, read.columns) == (image, 8)


def test_xclbin_with_several_pdis():
    images = [pdi.encode(WRITES[:count]) for count in range(3)]
    read = xclbin.decode(xclbin.encode(images, NPU1))
    assert list(read.pdis) == images
    with pytest.raises(Error, match="holds 3 PDIs, not one"):
        pdi.decode(read.pdi)
    with pytest.raises(Error, match="1 to 32 PDIs, not 33"):
        xclbin.encode(images * 11, NPU1)


def test_joined_streams_are_one_stream():
    parts = [txn.encode(each, NPU1) for each in (INSTRUCTIONS[:2], [], INSTRUCTIONS[2:])]
    assert txn.join(parts, NPU1) == txn.encode(INSTRUCTIONS, NPU1)
    with pytest.raises(Error, match="states its size"):
        txn.join([parts[0][:-4]], NPU1)


def test_txn_as_aie_rt_writes_it():
    operations = txn.decode_any(AIE_RT_STREAM, NPU2)
    assert operations[:4] == [*WRITES[:3], AddressPatch(0x1D044, buffer=2, offset=12)]
    assert [other.name for other in operations[4:]] == ["no-op", "poll", "register read"]
    with pytest.raises(Error, match="has a no-op operation"):
        txn.decode(AIE_RT_STREAM)


def test_compact_txn():
    *instructions, last = txn.decode_any(COMPACT_STREAM, NPU2)
    assert (instructions, last.name) == (INSTRUCTIONS, "preemption point")


def test_packed_pdi():
    assert pdi.decode(PACKED_PDI) == [*WRITES[:3], BlockWrite(0x0020_0400, (0, 0))]


def test_xclbin_ids_follow_the_contents():
    first, again, other = (xclbin.encode(pdi.encode(w), NPU1) for w in (WRITES, WRITES, WRITES[1:]))
    assert first == again
    assert xclbin.decode(first).uuid != xclbin.decode(other).uuid


def test_elf_segments_go_to_program_and_data_memory():
    file = elf_file(
        (CODE, 0, b"\1\0\0\0\2", 5), (DATA, 0x70400, b"\3\0\0\0", 12), (DATA, 0x50010, b"", 4)
    )
    writes = elf.program_writes(NPU1, Tile(1, 2), file)
    assert [write for write in writes if isinstance(write, BlockWrite)] == [
        BlockWrite(0x0222_0000, (1, 2)),
        BlockWrite(0x0220_0400, (3, 0, 0)),
        BlockWrite(0x0020_0010, (0,)),
    ]


@pytest.mark.parametrize(
    ("segment", "message"),
    [
        ((CODE, 4, bytes(16384), 16384), "takes 16388 bytes"),
        ((DATA, 0x7FFFC, b"", 8), "outside its memory"),
        ((DATA, 0x40000, b"", 4), "outside its memory"),  # Row 2 has no core to its south.
        ((DATA, 0x70002, b"", 4), "does not start on a word"),
    ],
)
def test_elf_that_does_not_fit_is_refused(segment, message):
    with pytest.raises(Error, match=message):
        elf.program_writes(NPU1, Tile(1, 2), elf_file((CODE, 0, bytes(4), 4), segment))


@pytest.mark.sampled
@pytest.mark.parametrize("name", READERS)
def test_readers_answer_damage_with_a_result_or_our_error(name):
    assert damage_outcomes(*READERS[name], 500)["refused"]
