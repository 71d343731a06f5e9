"""The kernels of a step of decode, written at stage `dispatch`, share one wiring."""

import io
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from amdaie_flow.reporting.summary import print_placement
from e2e.attentions import Attention, design
from e2e.chains import Chain
from e2e.harness import Bench, npu_rows
from e2e.projections import Projection
from e2e.rows import Rows, rms_norm, rotated

KERNELS = [
    Projection(192, 320, name="plain"),
    Projection(100, 2100, ("bf16 mn", "f32 "), ("f32", "bf16"), "kn", name="ragged"),
    Rows({"c": 192}, ("bf16 c",) * 2, ("bf16 c",), (("mul", rms_norm(0, 192), 1),), name="norm"),
    Rows(
        {"h": 3, "c": 32},
        ("bf16 h2c", "bf16 c", "bf16 c"),
        ("bf16 h2c",),
        rotated(0, 1, 2, 3),
        name="rotary",
    ),
]
ATTENTION = Attention(1, 300, h=3, g=3, dynamic="j")


def compiled(bench, kernels, target="npu1", array=None, attention=ATTENTION):
    texts = [*(each.mlir() for each in kernels), attention.kernel("attention")]
    return bench.compile(design(texts, target, array), target)


@pytest.fixture(scope="module", params=["npu1", pytest.param("npu2", marks=pytest.mark.slow)])
def program(request, tmp_path_factory):
    return compiled(Bench("emulator", tmp_path_factory.mktemp("decode")), KERNELS, request.param)


def test_every_kind_shares_one_configuration(bench, program):
    assert len({row["configuration"] for row in npu_rows(program.report)}) == 1
    for kernel in KERNELS:
        inputs = kernel.draw()
        kernel.check(inputs, bench.run(program, inputs, kernel.name, seeds=[1]).outputs)


def test_weights_stream_on_every_shim_channel(bench, program):
    """Each channel has a core of its own, and each of the two chains one more."""
    # A reader takes whole blocks of up to 64 outputs, and only this kernel has one for each.
    report = bench.run(program, KERNELS[1].draw(), "ragged", seeds=[]).report
    channels = 2 * {"npu1": 4, "npu2": 8}[report["target"]]
    assert bench.counted(report["dispatches"][0], "cores") in (channels, channels + 2)


def test_attention_reads_the_keys_up_to_a_position_known_at_run_time(bench, program):
    read = {}
    for keys in (0, 1, 65, 512, 6000):
        attention = replace(ATTENTION, j=keys)
        result = bench.run(
            program, inputs := attention.draw(), "attention", seeds=[1] * (keys < 99)
        )
        attention.check(inputs, result.outputs)
        read[keys] = bench.counted(result.report["dispatches"][0], "ddr_bytes")
    cache_bytes = 2 * 3 * 64 * 2
    assert read[1] < read[512] < 1.1 * 512 * cache_bytes < read[6000] < 1.1 * 6000 * cache_bytes


@pytest.mark.slow
def test_what_a_window_hides_never_reaches_the_result(bench):
    attention = replace(ATTENTION, j=200, before=70, from_end=True, change="keep")
    program = compiled(bench, KERNELS[:1], array=(2, 2), attention=attention)
    inputs = attention.draw()
    spoiled = [each.copy() for each in inputs]
    for cache in spoiled[1:3]:
        cache[:, :, : 200 - 71] = np.nan
    attention.check(inputs, bench.run(program, spoiled, "attention", seeds=[1]).outputs)


def test_a_kernel_that_does_not_fit_runs_apart_and_the_summary_says_why(bench):
    attention = Attention(1, 40, d=40)
    program = compiled(bench, KERNELS[::2], array=(2, 1), attention=attention)
    inputs = attention.draw()
    attention.check(inputs, bench.run(program, inputs, "attention", seeds=[]).outputs)
    print_placement(program.report, Console(file=(summary := io.StringIO())))
    (line,) = (line for line in summary.getvalue().splitlines() if "apart from" in line)
    assert line.startswith("attention")
    assert line.endswith("do not have one width, a multiple of 16")


@pytest.mark.slow
def test_programs_that_overflow_a_core_take_another_configuration(bench):
    kernels = [replace(KERNELS[2], sizes={"c": n}, name=f"norm{n}") for n in range(32, 192, 32)]
    rows = compiled(bench, [KERNELS[0], *kernels], array=(2, 1)).report["dispatches"]
    assert len({row["configuration"] for row in rows}) > 1
    assert any("a core's program for decode would take" in (row["apart"] or "") for row in rows)


@pytest.mark.slow
def test_a_whole_layer_is_one_submission_on_one_configuration(bench):
    layer = "rms_norm", "attention", "layer_norm", "mlp"
    Chain("npu1", "4x2", 1, 96, 160, (2, 2, 32), layer).check(bench)
