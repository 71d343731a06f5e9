import gc
import json
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16

import amdaie_flow
from amdaie_flow import Error
from amdaie_flow.binary import pdi
from amdaie_flow.emulator import Emulator, HardwareFault
from amdaie_flow.runtime import xrt
from amdaie_flow.runtime.emulated import EmulatedDevice, Emulation
from amdaie_passes.target import target_named
from amdaie_passes.target.timing import timing_of
from tests.runtime.models import compiled_model, draw, product

A, B = draw((20, 40), (40, 32))
CHAIN = [*draw((16, 32), (32, 16)), np.eye(16, dtype=np.float32), np.eye(16).astype(bfloat16)]
COUNTERS = ("executed_macs", "cores", "ddr_bytes", "instruction_bytes", "cycles", "derated_cycles")


@pytest.fixture
def program(tmp_path):
    amdaie_flow.Program(compiled_model()).save(tmp_path / "model.vmfb")
    return amdaie_flow.load(tmp_path / "model.vmfb")


def run(program, function="main", inputs=(A, B), **options):
    return program.run(function, inputs, device="emulator", **options)


@pytest.mark.parametrize(
    "rearrange",
    [np.asfortranarray, lambda x: np.repeat(x, 2, 1)[:, ::2], lambda x: x[::-1].copy()[::-1]],
    ids=["fortran", "strided", "reversed"],
)
def test_any_layout_gives_the_same_result(program, rearrange):
    (y,) = run(program, inputs=[rearrange(A), rearrange(B)]).outputs
    np.testing.assert_array_equal(y, product(A, B), strict=True)


def test_dynamic_sizes_that_disagree_are_named(program):
    with pytest.raises(Error, match=r"argument 1 .* is 39, but .* argument 0, which is 40"):
        run(program, inputs=[A, B[1:]])


def test_unknown_names_list_the_known_ones(program):
    with pytest.raises(Error, match=r"no function @forward; it has .*@chain"):
        run(program, "forward")
    with pytest.raises(Error, match="one of auto, emulator, npu"):
        program.run("main", [A, B], device="gpu")


def test_the_report_of_a_run(program):
    result = run(program, "chain", CHAIN)
    np.testing.assert_array_equal(result.outputs[0], product(*CHAIN[:2]).astype(bfloat16))
    report = json.loads(json.dumps(result.report))
    first, middle, last = (row for row in report["dispatches"] if row["macs"])
    assert [(row["placement"], row["kind"], row["macs"]) for row in (first, middle, last)] == [
        ("npu", "matmul", 16 * 16 * 32),
        ("cpu", "matmul", 16**3),
        ("npu", "matmul", 16**3),
    ]
    assert "--precision" in middle["reason"]
    assert all(first[key] > 0 and middle[key] == 0 for key in COUNTERS)
    assert first["configuration"] != last["configuration"]
    timing = timing_of(target_named("npu1"))
    assert (report["submissions"], report["configuration_changes"]) == (2, 1)
    assert report["launch_cycles"] == 2 * timing.launch_cycles
    assert report["configuration_cycles"] == timing.pdi_load_cycles(1)
    overhead = report["launch_cycles"] + report["configuration_cycles"]
    for key in ("cycles", "derated_cycles"):
        assert report[f"total_{key}"] == first[key] + last[key] + overhead
    assert [split["dispatch"] for split in report["splits"]] == [last["name"]]
    assert 0 < report["setup_seconds"] < report["host_seconds"]


def test_a_launch_for_each_dispatch_switches_contexts(program):
    result = run(program, "chain", CHAIN, launch_each=True)
    np.testing.assert_array_equal(result.outputs[0], product(*CHAIN[:2]).astype(bfloat16))
    switch = timing_of(target_named("npu1")).context_switch_cycles
    assert result.report["configuration_cycles"] == switch


def test_the_static_report_has_the_keys_of_a_runs(program):
    static, ran = program.report, run(program).report
    (row,) = ran["dispatches"]
    assert static.keys() == ran.keys()
    unknown = dict.fromkeys(("macs", "staged_bytes", *COUNTERS))
    assert row | unknown in static["dispatches"]


@pytest.mark.parametrize("seed", [0, 3])
def test_a_report_does_not_depend_on_earlier_runs(program, seed):
    def modelled():
        return run(program, seed=seed).report | {"host_seconds": 0, "setup_seconds": 0}

    first = modelled()
    assert modelled() == first
    run(program, inputs=[A[:3, :7], B[:7]], seed=seed)
    assert modelled() == first
    run(program, "chain", CHAIN, seed=seed)
    assert modelled() == first


def test_the_array_is_configured_once(program, monkeypatch):
    calls, configure = [], Emulator.configure
    monkeypatch.setattr(Emulator, "configure", lambda *a: calls.append(configure(*a)))
    run(program)
    run(program, inputs=[A[:3], B])
    assert len(calls) == 1


@pytest.mark.parametrize("mishap", [HardwareFault("planted"), KeyboardInterrupt()])
def test_a_failed_run_leaves_the_program_usable(program, monkeypatch, mishap):
    def wreck(emulator, *_):
        emulator.configure(pdi.encode([]))
        raise mishap

    run(program)
    with monkeypatch.context() as patch:
        patch.setattr(Emulator, "execute", wreck)
        with pytest.raises(type(mishap)):
            run(program)
    np.testing.assert_array_equal(run(program).outputs[0], product(A, B))


def test_threads_may_share_programs(program):
    programs = [program, amdaie_flow.Program(compiled_model())]
    run(program)
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda n: run(programs[n % 2], inputs=[A[:n], B]), range(1, 10))
    for rows, result in enumerate(results, 1):
        np.testing.assert_array_equal(result.outputs[0], product(A[:rows], B))
    np.testing.assert_array_equal(run(program).outputs[0], product(A, B))


def test_auto_takes_the_npu_where_there_is_one(program, monkeypatch):
    class Uncounted(EmulatedDevice):
        def __init__(self, target, configurations):
            super().__init__(target, Emulation(), configurations)

        def submit(self, *submission):
            return replace(super().submit(*submission), counters=None)

    monkeypatch.setattr(xrt, "XrtDevice", Uncounted)
    monkeypatch.setattr(xrt, "npu_present", lambda: False)
    assert program.run("main", [A, B]).device == "emulator"
    monkeypatch.setattr(xrt, "npu_present", lambda: True)
    result = program.run("main", [A, B])
    np.testing.assert_array_equal(result.outputs[0], product(A, B))
    assert (result.device, result.report["total_cycles"]) == ("npu", None)
    assert {result.report["dispatches"][0][key] for key in COUNTERS} == {None}


def test_runs_do_not_grow_memory(program):
    def in_use_after(runs):
        for _ in range(runs):
            run(program, inputs=[A[:4, :8], B[:8]])
        gc.collect()
        sys._clear_type_cache()  # It keeps up to 4096 names that IREE's bindings look up.
        return tracemalloc.get_traced_memory()[0]

    in_use_after(5)
    tracemalloc.start()
    try:
        before, after = in_use_after(20), in_use_after(100)
    finally:
        tracemalloc.stop()
    assert after - before < 100 * 64
