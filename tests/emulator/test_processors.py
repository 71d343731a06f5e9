"""Cores within the array: their locks, their cascades and their state between runs."""

import pytest
from numpy.testing import assert_array_equal

from amdaie_flow.binary.core_program import core_program_files
from amdaie_flow.emulator import HardwareFault
from amdaie_passes.control.instructions import Write
from amdaie_passes.errors import Error
from amdaie_passes.target import registers
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MEMORY, UPPER_CORE, Npu, counting

CONTROL = registers.address(CORE, registers.CORE_CONTROL)


@pytest.mark.parametrize("seed", d.SEEDS)
def test_a_core_works_in_run_after_run(seed):
    npu = Npu(d.ONE_CORE, {CORE: d.core_program(d.DOUBLE)}, seed=seed)
    for words in (48, 16):
        assert_array_equal(npu.result(d.copy(words), counting(words)), 2 * counting(words))


def test_programs_come_from_an_artifacts_folder(tmp_path):
    for name, content in core_program_files({CORE: d.core_program(d.DOUBLE)}).items():
        (tmp_path / name).write_bytes(content)
    result = Npu(d.ONE_CORE, str(tmp_path)).result(d.copy(16), counting(16))
    assert_array_equal(result, 2 * counting(16))


def test_a_program_needs_a_core():
    with pytest.raises(Error, match=r"tile \(0, 1\), where npu1 has no core"):
        Npu([], {MEMORY: d.core_program(d.DOUBLE)})


def test_a_core_that_returned_stays_dead_until_it_is_reset():
    cores = {CORE: d.core_program(d.DOUBLE, loops=False)}
    npu = Npu(d.ONE_CORE, cores)
    npu.result(d.copy(16), counting(16))
    restart = [Write(CONTROL, registers.CORE_RESET), *d.enable(CORE)]
    assert_array_equal(npu.result([*restart, *d.copy(16)], counting(16)), 2 * counting(16))
    with pytest.raises(HardwareFault, match=r"core of tile \(0, 2\) has returned"):
        npu.result(d.copy(16), counting(16))


def test_a_disabled_core_waits_until_it_is_enabled():
    npu = Npu(d.ONE_CORE, {CORE: d.core_program(d.DOUBLE)})
    npu.execute([Write(CONTROL, 0), *d.read(0, 16)], counting(16))
    result = npu.result([*d.enable(CORE), *d.write(1, 16), *d.wait()], counting(16))
    assert_array_equal(result, 2 * counting(16))
    with pytest.raises(HardwareFault, match="is not enabled"):
        npu.result([Write(CONTROL, 0), *d.copy(16)], counting(16))


def test_a_core_uses_its_neighbour_s_memory_and_locks():
    body = d.DOUBLE.replace("i32 49", "i32 33").replace("i32 48", "i32 32")
    program = d.core_program(body)
    program.symbols["in"] = 0x60400
    npu = Npu([*d.core_input(UPPER_CORE), *d.core_output(CORE), *d.enable(CORE)], {CORE: program})
    assert_array_equal(npu.result(d.copy(32), counting(32)), 2 * counting(32))


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ("i32 0, i32 1", "uses lock id 0, out of range"),  # The lowest cores have no south.
        ("i32 64, i32 1", "uses lock id 64, out of range"),
        ("i32 48, i32 64", "with the value 64, out of the range"),
        ("i32 48, i32 -1", "underflows"),
        ("i32 48, i32 1", "overflows"),
    ],
)
def test_a_core_s_use_of_a_lock_is_checked(operands, message):
    program = d.core_program(f"call void @llvm.aie2.release({operands})")
    with pytest.raises(HardwareFault, match=rf"core of tile \(0, 2\) .*{message}"):
        Npu(d.enable(CORE), {CORE: program})


PUT = "call void @llvm.aie2.mcd.write.vec(<16 x i32> %x, i32 1)"
GET = "%y = call <16 x i32> @llvm.aie2.scd.read.vec(i32 1)"
CASCADES = """
    declare void @llvm.aie2.mcd.write.vec(<16 x i32>, i32)
    declare <16 x i32> @llvm.aie2.scd.read.vec(i32)
"""
CASCADE = [*d.core_input(UPPER_CORE), *d.core_output(CORE), *d.enable(UPPER_CORE)]
CASCADE_CORES = {
    UPPER_CORE: d.core_program(d.TAKE_INPUT + PUT, declarations=CASCADES),
    CORE: d.core_program(GET + d.GIVE_OUTPUT, declarations=CASCADES),
}


@pytest.mark.parametrize("seed", d.SEEDS)
def test_a_cascade_flows_south(seed):
    npu = Npu([*CASCADE, *d.enable(CORE)], CASCADE_CORES, seed=seed)
    assert_array_equal(npu.result(d.copy(160), counting(160)), counting(160))


def test_a_cascade_buffers_four_transfers():
    def send(transfers):
        words = 16 * transfers
        run = [*d.read(0, words, token=True), *d.wait(d.MM2S), *d.enable(CORE)]
        result = Npu(CASCADE, CASCADE_CORES).result(
            [*run, *d.write(1, words), *d.wait()], counting(words)
        )
        assert_array_equal(result, counting(words))

    # One more is in the sending core, one in its memory, and one in the stream's FIFOs.
    send(7)
    with pytest.raises(HardwareFault, match=r"waits for room on the cascade from tile \(0, 3\)"):
        send(8)


def test_both_ends_of_a_cascade_must_face_each_other():
    eastward = registers.address(UPPER_CORE, registers.CASCADE_CONTROL), registers.CASCADE_TO_EAST
    npu = Npu([Write(*eastward), *CASCADE, *d.enable(CORE)], CASCADE_CORES)
    with pytest.raises(HardwareFault, match=r"data on the cascade from tile \(0, 3\) to tile"):
        npu.result(d.copy(16), counting(16))
