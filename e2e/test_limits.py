"""Work that is too large for one submission, or for the device."""

from dataclasses import replace

import numpy as np
import pytest

from amdaie_flow import Error, Program
from amdaie_flow.emulator import HardwareFault
from amdaie_flow.runtime.program import vmfb_of
from amdaie_passes.control import schedule, unroll
from amdaie_passes.target import timing
from e2e.attentions import Attention, design, mean_error
from e2e.harness import CORPUS
from e2e.products import Step, matmul


def shorten_the_watchdog(monkeypatch, target, cycles):
    usual = timing._TIMINGS[target]

    def shortened(device):
        return replace(usual(device), watchdog_seconds=cycles / device.clock_hz)

    monkeypatch.setitem(timing._TIMINGS, target, shortened)


def run_under_a_short_watchdog(bench, monkeypatch, text, inputs, target, **options):
    """The watchdog allows half of the run. Gives the result, which is that of the run in one."""
    program = bench.compile(text, target, **options)
    whole = bench.run(program, inputs, seeds=[])
    cycles = bench.counted(whole.report["dispatches"][0], "derated_cycles")
    shorten_the_watchdog(monkeypatch, target, cycles // 2)
    split = bench.run(Program(vmfb_of(program)), inputs, seeds=[1])
    assert split.outputs[0].tobytes() == whole.outputs[0].tobytes()

    monkeypatch.setattr(schedule, "_WATCHDOG_MARGIN", 1e-3)
    with pytest.raises(HardwareFault, match="watchdog"):
        Program(vmfb_of(program)).run("main", inputs, device="emulator")
    return split.outputs


@pytest.mark.parametrize(
    ("target", "connections", "dynamic"),
    [("npu1", "combine", "m"), ("npu2", "packet", ""), ("npu2", "reprogram", "")],
)
@pytest.mark.filterwarnings("error:.*uses combine instead of")
def test_a_product_is_split_before_the_watchdog(bench, monkeypatch, target, connections, dynamic):
    product = matmul(150, 96, 160, "i8", Step("add", "mn"), dynamic=dynamic)
    inputs, options = product.inputs(), {"array": "2x1", "plan": "m=16 n=32 k=32"}
    outputs = run_under_a_short_watchdog(
        bench, monkeypatch, product.mlir(), inputs, target, connections=connections, **options
    )
    product.check(inputs, outputs)


def test_attention_is_split_before_the_watchdog(bench, monkeypatch):
    attention = Attention(200, 200, 32, h=4, after=0)
    text, inputs = design([attention.kernel()], "npu1", (1, 2)), attention.inputs()
    (got,) = run_under_a_short_watchdog(bench, monkeypatch, text, inputs, "npu1")
    assert mean_error(got, attention.reference(inputs)) < 2**-7


def test_a_huge_product_is_refused_at_its_line_before_it_is_unrolled(bench, monkeypatch):
    counts, check = [], unroll.Unroller._transfer
    monkeypatch.setattr(
        unroll.Unroller, "_transfer", lambda *args: counts.append(1) or check(*args)
    )
    with pytest.raises(Error, match=r"model\.mlir:6:9: error: .* more than 200,000 transfers"):
        bench.compile(matmul(100_000, 100_000, 100_000).mlir())
    assert 0 < len(counts) < unroll.MAX_TASKS / 2


def test_an_error_in_a_file_without_lines_names_the_file(bench, monkeypatch):
    monkeypatch.setattr(unroll, "MAX_TASKS", 1)
    with pytest.raises(Error, match=r"bytecode\.mlirbc: error: @main_dispatch_0: .* transfers"):
        bench.compile(CORPUS / "awkward/bytecode.mlirbc", array="1x1")


def test_run_time_sizes_past_the_limits_are_errors_and_the_program_lives_on(bench, monkeypatch):
    product = matmul(5, 3, 7, "i8", dynamic="mkn")
    program = bench.compile(product.mlir(), array="1x1")
    for size in [2**24, 2**31]:
        with pytest.raises(Error, match="more than 200,000 transfers"):
            program.run("main", [np.zeros((size, 0), np.int8), np.zeros((0, size), np.int8)])
    with monkeypatch.context() as patch, pytest.raises(Error, match="more than 4 transfers"):
        patch.setattr(unroll, "MAX_TASKS", 4)
        program.run("main", product.inputs(m=2000, n=2000), device=bench.device)
    inputs = product.inputs()
    product.check(inputs, bench.run(program, inputs, seeds=[]).outputs)
