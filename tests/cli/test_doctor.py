"""`amdaie-doctor` on a made-up sysfs. tests/xrt/ runs its whole ladder under the real XRT."""

import json
import os
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from amdaie_flow import compiler
from amdaie_flow.doctor import checks
from amdaie_flow.doctor.designs import ladder
from amdaie_flow.frontend.source import Source
from amdaie_flow.jobs import doctor
from amdaie_passes.target import TARGETS
from tests.codegen import stand_in_peano
from tests.runtime.test_xrt import driver, machine  # noqa: F401


@pytest.fixture
def ready(driver, machine, tmp_path, monkeypatch):  # noqa: F811
    """All is installed, and the ladder has only its first rung."""
    driver.pyxrt.__file__ = "pyxrt.so"
    (machine / "fw_version").write_text("1.5.5.391\n")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (resource.RLIM_INFINITY,) * 2)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(stand_in_peano.install(tmp_path / "peano")))
    monkeypatch.setattr(checks, "_FIRMWARE", tmp_path / "firmware")
    monkeypatch.setattr(doctor, "ladder", lambda target: ladder(target)[:1])
    return driver, machine


def attachment():
    with zipfile.ZipFile("amdaie-doctor.zip") as archive:
        return json.loads(archive.read("doctor.json")), archive.namelist()


def line(outcome, name):
    return next(each for each in outcome.out.splitlines() if each[8:].startswith(name))


def test_without_an_npu(amdaie, ready):
    (ready[1] / "device").write_text("0x15bf\n")
    outcome = amdaie("doctor")
    assert outcome.status == 1
    assert "shows no Ryzen AI NPU" in outcome.out and line(outcome, "Peano").startswith("ok")
    assert not Path("amdaie-doctor.zip").exists()


def test_a_sound_machine(amdaie, ready):
    outcome = amdaie("doctor")
    assert outcome.status == 0 and "FAILED" not in outcome.out
    assert "1.5.5.391" in line(outcome, "firmware") and "modelled" in line(outcome, "DMA only")
    document, names = attachment()
    assert names == ["doctor.json"] and document["ladder"][0]["reports"]["npu"]["device"] == "npu"


def test_an_npu_that_is_wrong_now_and_then(amdaie, ready, monkeypatch):
    npu = ready[0].npu
    run = npu.run

    def flipping(kernel, pdi, stream, buffers):
        is_done = run(kernel, pdi, stream, buffers)
        for buffer in buffers if npu.runs == 3 else ():
            buffer ^= 1
        return is_done

    monkeypatch.setattr(npu, "run", flipping)
    outcome = amdaie("doctor")
    assert outcome.status == 1
    assert "in run 3 of 5, 65536 of 65536 elements differ" in line(outcome, "DMA only")
    assert attachment()[1] == ["doctor.json", "DMA-only.vmfb"]


def test_each_missing_piece_comes_with_its_remedy(amdaie, ready, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyxrt", None)
    monkeypatch.setenv("PEANO_INSTALL_DIR", "nowhere")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8 << 20, 8 << 20))
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, *_, **__: "accel" not in str(path))
        assert "usermod -aG render" in line(amdaie("doctor"), "permissions")
    (ready[1] / "accel" / "accel0").rmdir()
    outcome = amdaie("doctor")
    remedies = {
        "driver": "modprobe amdxdna",
        "firmware": "linux-firmware",
        "locked memory": "memlock unlimited",
        "XRT": "python3-xrt",
        "Peano": "not a Peano installation",
    }
    for name, remedy in remedies.items():
        assert line(outcome, name).startswith("FAILED") and remedy in line(outcome, name)
    assert outcome.status == 1 and attachment()[0]["ladder"] == []


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_the_planner_leaves_the_last_rung_its_change_of_configuration(target):
    rung = ladder(target)[-1]
    program = compiler.build(Source(rung.name, "text", rung.mlir.encode()), rung.options)
    assert program.report["configuration_changes"] == 1


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_a_row_gets_through_the_shared_memory_under_any_schedule(target):
    (rung,) = (each for each in ladder(target) if each.name == "shared memory")
    program = compiler.build(Source(rung.name, "text", rung.mlir.encode()), rung.options)
    rows = np.arange(64 * 256, dtype=np.int32).reshape(64, 256)
    for seed in range(3):
        (got,) = program.run("main", [rows], device="emulator", seed=seed).outputs
        np.testing.assert_array_equal(got, rows)
