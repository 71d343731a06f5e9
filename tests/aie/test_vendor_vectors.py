"""The dialects, passes and translation against what AMD's tools made of the same designs."""

import json

import numpy as np
import pytest

from amdaie_flow.binary import cdo, elf, pdi, txn
from amdaie_flow.emulator import Emulator
from amdaie_passes.aie.translate import configuration, instruction_ops, instructions
from amdaie_passes.target import Tile
from amdaie_passes.text import parse, to_text
from tests.aie.designs import device_of, lowered, registers_after, sequence_of
from tests.shared import SHARED, needs_shared

pytestmark = [
    needs_shared,
    pytest.mark.filterwarnings("ignore::amdaie_passes.aie.verify_hazards.UnprovedWarning"),
]

VECTORS = SHARED / "vendor-vectors"


def folders(*patterns):
    found = sorted(folder for pattern in patterns for folder in VECTORS.glob(pattern))
    return pytest.mark.parametrize("folder", found, ids=lambda f: str(f.relative_to(VECTORS)))


def encoded(module):
    return txn.encode(instructions(sequence_of(module)), device_of(module).target)


@folders("small/*/npu1")
@pytest.mark.parametrize("name", ["input", "physical", "npu"])
def test_text_round_trips(folder, name):
    module = parse((folder / f"{name}.mlir").read_text(), name)
    for generic in (False, True):
        assert parse(to_text(module, generic=generic), name).is_structurally_equivalent(module)


@folders("small/*/*")
def test_lowered_design_gives_the_same_bytes(folder):
    module = lowered((folder / "npu.mlir").read_text())
    assert encoded(module) == (folder / "insts.bin").read_bytes()
    theirs = pdi.decode((folder / "design.pdi").read_bytes())
    assert registers_after(configuration(device_of(module))) == registers_after(theirs)


@folders("matmul/npu1_bf16_f32_512", "matmul/npu2_i8_i32_2048")
def test_whole_array_matmul_gives_the_same_bytes(folder):
    module = lowered((folder / "physical.mlir").read_text())
    assert encoded(module) == (folder / "insts.bin").read_bytes()
    parts = (folder / f"main_aie_cdo_{part}.bin" for part in ("elfs", "init", "enable"))
    theirs = [write for part in parts for write in cdo.decode(part.read_bytes())]
    assert registers_after(configuration(device_of(module))) == registers_after(theirs)


@folders("elf_load/*")
def test_program_and_configuration_are_the_same_writes(folder):
    device = device_of(lowered((folder / "physical.mlir").read_text()))
    program = elf.program_writes(device.target, Tile(1, 2), (folder / "dummy.elf").read_bytes())
    assert program + configuration(device) == pdi.decode((folder / "design.pdi").read_bytes())


@folders("small/*/npu2")
def test_instructions_become_ops_and_come_back(folder):
    module = parse((folder / "npu.mlir").read_text(), "npu.mlir")
    sequence = sequence_of(module)
    for op in reversed(list(sequence.body.ops)):
        sequence.body.block.erase_op(op)
    theirs = (folder / "insts.bin").read_bytes()
    sequence.body.block.add_ops(instruction_ops(sequence, txn.decode(theirs)))
    assert encoded(parse(to_text(module), "printed")) == theirs


CASES = json.loads((VECTORS / "cases.json").read_text()) if VECTORS.is_dir() else []


@pytest.mark.parametrize("case", [c for c in CASES if not c["needs_cores"]], ids=lambda c: c["dir"])
def test_unrouted_design_computes_its_result(case):
    folder = VECTORS / case["dir"]
    module = lowered((folder / "input.mlir").read_text())
    npu = Emulator(case["device"])
    npu.configure(pdi.encode(configuration(device_of(module))))
    data = np.load(folder / "data.npz")
    arrays = {argument["name"]: data[argument["name"]] for argument in case["args"]}
    npu.execute(encoded(module), list(arrays.values()))
    for name in case["expected"]:
        np.testing.assert_array_equal(arrays[name], data[f"expected_{name}"])
