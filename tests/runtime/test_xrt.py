"""The NPU device, on a stand-in pyxrt and a made-up sysfs."""

import os
import resource
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from amdaie_flow.binary import pdi, txn
from amdaie_flow.runtime import xrt_setup
from amdaie_flow.runtime.device import Part
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.xrt import XrtDevice, npu_present
from amdaie_passes.errors import Error
from amdaie_passes.target import target_named
from tests.codegen import stand_in_peano
from tests.emulator import designs as d
from tests.emulator.designs import counting
from tests.runtime.stand_in_pyxrt import Buffer, Driver

NPU1 = target_named("npu1")


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A Linux machine whose NPU has its driver, but no XRT."""
    npu = tmp_path / "pci" / "0000:c5:00.1"
    (npu / "accel" / "accel0").mkdir(parents=True)
    (npu / "vendor").write_text("0x1022\n")
    (npu / "device").write_text("0x1502\n")
    (tmp_path / "accel0").touch()
    monkeypatch.setattr(xrt_setup, "_PCI_DEVICES", npu.parent)
    monkeypatch.setattr(xrt_setup, "_DEVICE_NODES", tmp_path)
    monkeypatch.setattr(xrt_setup, "_package_folders", lambda: [str(tmp_path)])
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8 << 20, 8 << 20))
    monkeypatch.setitem(sys.modules, "pyxrt", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return npu


@pytest.fixture
def driver(machine, monkeypatch):
    driver = Driver("npu1")
    monkeypatch.setitem(sys.modules, "pyxrt", driver.pyxrt)
    return driver


def loopback(words):
    return Configuration(pdi.encode(d.loopback(words)), {})


def copy(configuration, words, run=None):
    result = np.zeros(words, np.int32)
    instructions = txn.encode(run or d.copy(words), NPU1)
    XrtDevice(NPU1).execute(configuration, instructions, [counting(words), result])
    return result


def test_contexts_and_buffers_are_kept_between_calls(driver):
    for words in (64, 32, 64, 32):
        assert_array_equal(copy(loopback(8), words), counting(words))
    assert (driver.contexts_made, driver.buffers_made) == (1, 3)  # The stream, two operands.
    assert_array_equal(copy(loopback(8), 128), counting(128))


def test_what_a_run_does_not_write_stays(driver):
    source = np.frombuffer(counting(16).tobytes(), np.int32)
    result, unused = np.full(16, -1, np.int32), np.zeros(0, np.int8)
    XrtDevice(NPU1).execute(loopback(8), txn.encode(d.copy(8), NPU1), [source, result, unused])
    assert_array_equal(result, [*counting(8), *[-1] * 8])


@pytest.mark.parametrize(("available", "left"), [(1, 1), (6, 3)])
def test_old_contexts_make_way_for_new_ones_all_together_on_npu1(driver, available, left):
    driver.most_contexts = available
    for words in [*range(1, 9), 8]:
        assert_array_equal(copy(loopback(words), words), counting(words))
    assert (driver.contexts_made, len(driver.live_contexts)) == (8, left)


def test_five_configurations_in_turn_keep_their_contexts(driver):
    for words in [*range(1, 6)] * 3:
        copy(loopback(words), words)
    assert driver.contexts_made == 5


def test_no_context_is_free(driver):
    driver.most_contexts = 0
    with pytest.raises(Error, match="Other programs may hold all the NPU's contexts"):
        copy(loopback(8), 8)


def test_a_run_that_does_not_complete_is_an_error_and_costs_its_context(driver):
    with pytest.raises(Error, match="ended in ERT_CMD_STATE_TIMEOUT"):
        copy(loopback(8), 4)
    assert_array_equal(copy(loopback(8), 8), counting(8))
    assert driver.contexts_made == 2


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (d.read(0, 8, offset=4), "needs 36 bytes in buffer 0, which has 32"),
        (d.write(1, 4, strides=(3,)), "needs 40 bytes in buffer 1"),
        (d.write(1, 4, runs=3, iterations=8, iteration_stride=4), "needs 48 bytes in buffer 1"),
        (d.read(2, 8), "needs 32 bytes in buffer 2, which has 0"),
    ],
)
def test_a_short_buffer_never_reaches_the_npu(driver, run, message):
    with pytest.raises(Error, match=message):
        copy(loopback(8), 8, run)
    assert driver.contexts_made == 0


SHARED_RESULT = np.zeros(8, np.int32)


@pytest.mark.parametrize(
    ("buffers", "message"),
    [
        ([counting(8) for _ in range(6)], "6 buffers; npu1 takes 5"),
        ([counting(16)[::2], counting(8)], "buffer 0 is not contiguous"),
        ([counting(8), np.frombuffer(bytes(32), np.int32)], "buffer 1, which is read-only"),
        ([SHARED_RESULT, SHARED_RESULT], "overlaps another"),
    ],
)
def test_unfit_buffers_are_refused(driver, buffers, message):
    instructions = txn.encode([*d.write(0, 8, index=1), *d.write(1, 8)], NPU1)
    with pytest.raises(Error, match=message):
        XrtDevice(NPU1).execute(loopback(8), instructions, buffers)


def test_a_resident_buffer_is_used_where_it_lies_at_any_offset(driver):
    device = XrtDevice(NPU1)
    allocation = device.allocate(256)
    source, _, result, rest = allocation.bytes.view(np.int32).reshape(4, 16)
    source[:] = counting(16)
    outcome = device.submit([Part(loopback(8), txn.encode(d.copy(16), NPU1))], [source, result])
    assert (outcome.submissions, outcome.copied_bytes) == (1, 0)
    assert_array_equal([result, rest], [counting(16), [0] * 16])


def test_only_the_parts_that_changed_are_uploaded_again(driver, monkeypatch):
    device, configuration, synced = XrtDevice(NPU1), loopback(8), []
    buffers = [device.allocate(128).bytes.view(np.int32) for _ in range(2)]
    buffers[0][:] = counting(32)

    def part(words):
        stream = [*d.read(0, 8, offset=4 * words), *d.write(1, 8, offset=4 * words), *d.wait()]
        return Part(configuration, txn.encode(stream, NPU1))

    device.submit([part(0), part(8)], buffers)
    sync = Buffer.sync

    def counted(buffer, direction, size, offset):
        if buffer.kind[0] == Buffer.cacheable:
            synced.append(size)
        sync(buffer, direction, size, offset)

    monkeypatch.setattr(Buffer, "sync", counted)
    device.submit([part(0), part(24)], buffers)
    assert sum(synced) == len(txn.operations_of(part(24).instructions))
    assert_array_equal(buffers[1], counting(32) * np.repeat([1, 1, 0, 1], 8))


DOUBLER = Configuration(pdi.encode(d.ONE_CORE), {d.CORE: d.core_program(d.DOUBLE)})


def test_cores_are_linked_on_first_use(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(stand_in_peano.install(tmp_path / "peano")))
    assert_array_equal(copy(DOUBLER, 32), 2 * counting(32))


def test_without_peano(driver, monkeypatch):
    monkeypatch.delenv("PEANO_INSTALL_DIR", raising=False)
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(Error, match="Peano"):
        copy(DOUBLER, 32)


@pytest.mark.parametrize(
    ("name", "generation"),
    [
        ("RyzenAI-npu1", "npu1"),
        ("RyzenAI-npu4", "npu2"),
        ("NPU Strix Halo", "npu2"),
        ("NPU Gorgon Point 2", "npu2"),
        ("NPU of next year", "npu1"),  # The PCI id decides.
    ],
)
def test_a_module_for_the_other_npu_is_refused(driver, name, generation):
    driver.device_name = name
    XrtDevice(target_named(generation))
    with pytest.raises(Error, match=f"compile it again with --target {generation}"):
        XrtDevice(target_named("npu2" if generation == "npu1" else "npu1"))


def test_another_kind_of_device_is_no_npu(driver, machine):
    driver.device_name = "xilinx_u250"
    (machine / "vendor").write_text("0x10ee\n")
    assert not npu_present()
    with pytest.raises(Error, match="XRT finds xilinx_u250, but no npu1 or npu2"):
        XrtDevice(NPU1)


def test_the_system_s_pyxrt_is_found_from_a_virtual_environment(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "pyxrt")
    (tmp_path / "pyxrt.cpython-399-x86_64-linux-gnu.so").touch()
    with pytest.raises(Error, match=r"is for Python 3.99.*`python3.99 -m venv`"):
        XrtDevice(NPU1)
    (tmp_path / "pyxrt.py").write_text("where = 'system'")
    assert xrt_setup.import_pyxrt().where == "system"


def test_without_xrt():
    assert npu_present() and xrt_setup.present_target() is NPU1
    with pytest.raises(
        Error, match=r"cannot import pyxrt.*python3-xrt.*setup\.sh.*--device emulator"
    ):
        XrtDevice(NPU1)


def test_without_an_npu(machine):
    (machine / "device").write_text("0x15bf\n")
    assert not npu_present()
    with pytest.raises(Error, match="shows no Ryzen AI NPU"):
        XrtDevice(NPU1)


def test_without_the_driver(driver, machine):
    driver.open_error = "No such device"
    (machine / "accel" / "accel0").rmdir()
    with pytest.raises(Error, match="modprobe amdxdna"):
        XrtDevice(NPU1)


def test_without_the_device_node(driver, tmp_path):
    driver.open_error = "No such device"
    (tmp_path / "accel0").unlink()
    with pytest.raises(Error, match="in a container, pass it in"):
        XrtDevice(NPU1)


def test_without_permission(driver, monkeypatch):
    driver.open_error = "Permission denied"
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(Error, match=r"no permission.*usermod"):
        XrtDevice(NPU1)


def test_with_too_little_locked_memory_to_open(driver):
    driver.open_error = "mmap failed"
    with pytest.raises(Error, match=r"limited to 8192 KiB.*memlock unlimited"):
        XrtDevice(NPU1)


def test_with_too_little_locked_memory_for_a_buffer(driver):
    driver.largest_buffer = 1024
    with pytest.raises(Error, match=r"cannot allocate 2048 bytes.*memlock unlimited"):
        copy(loopback(8), 512)
