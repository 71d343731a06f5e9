"""Our formats against files that AMD's tools wrote."""

import pytest

from amdaie_flow.binary import cdo, elf, pdi, txn, xclbin
from amdaie_flow.binary.xclbin import Section
from amdaie_passes.control.instructions import BlockWrite
from amdaie_passes.target import TARGETS, Tile, registers
from amdaie_passes.target.descriptor import BufferDescriptor
from tests.shared import SHARED, needs_shared

VECTORS = SHARED / "vendor-vectors"

pytestmark = [needs_shared, pytest.mark.parametrize("target", TARGETS, ids=lambda t: t.name)]


def designs(target):
    folders = sorted(VECTORS.glob(f"small/*/{target.name}"))
    assert folders
    return [*folders, *sorted(VECTORS.glob(f"matmul/{target.name}_*_512"))]


def cdo_writes(folder):
    parts = (folder / f"main_aie_cdo_{part}.bin" for part in ("elfs", "init", "enable"))
    return [write for part in parts for write in cdo.decode(part.read_bytes())]


def test_instruction_streams_are_rewritten_byte_for_byte(target):
    for folder in designs(target):
        theirs = (folder / "insts.bin").read_bytes()
        assert txn.encode(txn.decode(theirs, target), target) == theirs, folder


def test_a_pdi_holds_the_writes_of_its_three_cdos(target):
    for folder in [*designs(target), VECTORS / "elf_load" / target.name]:
        image = xclbin.decode((folder / "design.xclbin").read_bytes()).pdi
        assert pdi.decode(image) == cdo_writes(folder), folder


def test_pdi_headers_are_bootgens(target):
    """Apart from the lengths and their checksum: bootgen keeps no-ops that we leave out."""
    theirs = (VECTORS / "elf_load" / target.name / "design.pdi").read_bytes()
    ours = pdi.encode(pdi.decode(theirs))
    for part in (slice(0, 0xD0), slice(0xDC, 0x14C), slice(0x150, 0x15C)):
        assert ours[part] == theirs[part]


def test_xclbin_sections_are_xclbinutils(target):
    folder = VECTORS / "elf_load" / target.name
    file = (folder / "design.xclbin").read_bytes()
    theirs = xclbin.decode(file)
    our_file = xclbin.encode((folder / "design.pdi").read_bytes(), target)
    ours = xclbin.decode(our_file)

    def without_pdi_uuid(sections):
        partition = bytearray(sections[Section.AIE_PARTITION])
        del partition[-96:-80]
        return [*{**sections, Section.AIE_PARTITION: partition}.items()]

    assert without_pdi_uuid(ours.sections) == without_pdi_uuid(theirs.sections)
    for part in (slice(0, 0x128), slice(0x140, 0x1A0), slice(0x1B0, 0x1C8)):  # Not ids or times.
        assert our_file[part] == file[part]


def test_programs_load_as_aie_rt_loads_them(target):
    folder = VECTORS / "elf_load" / target.name
    ours = elf.program_writes(target, Tile(1, 2), (folder / "dummy.elf").read_bytes())
    assert ours == cdo.decode((folder / "main_aie_cdo_elfs.bin").read_bytes())


def test_every_bit_of_every_descriptor_is_understood(target):
    kinds = set()
    for folder in designs(target):
        for write in [*cdo_writes(folder), *txn.decode((folder / "insts.bin").read_bytes())]:
            if not isinstance(write, BlockWrite):
                continue
            tile, _ = registers.locate(write.address)
            bds = range(target.spec(tile).dma.bds)
            if write.address in (registers.bd_address(tile, bd) for bd in bds):
                descriptor = BufferDescriptor.decode(write.words, tile.kind)
                assert descriptor.encode(tile.kind) == write.words, folder
                kinds.add(tile.kind)
    assert len(kinds) == 3
