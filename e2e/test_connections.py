"""The three strategies past two input channels, and the choice among them."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.emulator import Emulator
from amdaie_flow.options import Options
from amdaie_passes.settings import ConnectionsWarning
from e2e.harness import CORPUS, npu_rows
from e2e.products import Product, Step, matmul

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*reported to hang npu1"),
    pytest.mark.filterwarnings("error:.*uses combine instead of"),
]

STRATEGIES = ["combine", "packet", "reprogram"]
MATMUL_ADD = CORPUS / "matmul_add_i32.mlir"
ADD = matmul(128, 256, 128, "i32", Step("add", "mn"))
"""What `MATMUL_ADD` computes."""


def strategies_of(result):
    return [row["connections"] for row in npu_rows(result.report)]


def run_checked(bench, product, model=None, seeds=(1, 2, 3), **options):
    inputs = product.inputs()
    result = bench.run(bench.compile(model or product.mlir(), **options), inputs, seeds=seeds)
    product.check(inputs, result.outputs)
    return result


BIAS_SILU = matmul(192, 128, 128, "bf16", Step("add", "n", "bf16"), Step("silu"), result="bf16")
BIAS_RELU = matmul(192, 256, 128, "i8", Step("add", "n"), Step("relu"), spec="mk,nk->mn")


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("product", "model", "target"),
    [
        pytest.param(ADD, MATMUL_ADD, "npu1", id="npu1-matmul_add_i32"),
        pytest.param(ADD, MATMUL_ADD, "npu2", id="npu2-matmul_add_i32", marks=pytest.mark.slow),
        pytest.param(BIAS_SILU, None, "npu1", id="npu1-bf16", marks=pytest.mark.slow),
        pytest.param(BIAS_SILU, None, "npu2", id="npu2-bf16"),
        pytest.param(BIAS_RELU, None, "npu1", id="npu1-i8", marks=pytest.mark.slow),
        pytest.param(BIAS_RELU, None, "npu2", id="npu2-i8", marks=pytest.mark.slow),
    ],
)
def test_all_strategies_give_identical_results(bench, target, product, model):
    options = {"target": target, "array": None if model else "3x2"}
    results = [
        run_checked(bench, product, model, connections=strategy, **options)
        for strategy in STRATEGIES
    ]
    assert [strategies_of(result) for result in results] == [[strategy] for strategy in STRATEGIES]
    assert len({result.outputs[0].tobytes() for result in results}) == 1


FOUR_EXTRAS = (
    Step("add", "mn", "i16"),
    Step("scale", "m", "i8"),
    Step("add", "n"),
    Step("add", "nm"),
)


@pytest.mark.sampled
@pytest.mark.parametrize("strategy", STRATEGIES[1:])
@pytest.mark.parametrize(
    ("product", "target", "array", "plan"),
    [
        # Several waves each. Three K runs make the ring of two buffers hold two waves.
        (matmul(96, 96, 70, "i8", *FOUR_EXTRAS), "npu1", "3x2", "m=16 n=16 k=16 k_run=32"),
        (matmul(16, 64, 192, "i8", *FOUR_EXTRAS), "npu2", "2x2", "n=16 rows_along_m=1"),
        (matmul(33, 5, 17, "i16", Step("add", "")), "npu1", "1x1", None),
        (
            Product("bmk,bkn->bmn", dict.fromkeys("bmkn", 8), "bf16", (Step("add", "bmn"),)),
            "npu2",
            "2x2",
            "m=8 columns_along=1",
        ),
    ],
    ids=["odd runs", "split fifo", "one core", "batches"],
)
def test_any_extras_on_any_array(bench, strategy, product, target, array, plan):
    options = {"target": target, "array": array, "plan": plan, "connections": strategy}
    assert strategies_of(run_checked(bench, product, seeds=[1], **options)) == [strategy]


def test_a_bias_comes_in_packets_along_the_rows_while_b_stays_in_the_memory_tiles(bench):
    """Two cores' slices share each packet, and the column scale goes to all four."""
    product = matmul(128, 64, 128, "i8", Step("add", "n"), Step("scale", "m"))
    plan = "m=16 k=32 n=32 k_run=32 resident=2 rows=1 columns=4"
    options = {"target": "npu2", "array": "1x4", "plan": plan, "connections": "packet"}
    assert strategies_of(run_checked(bench, product, **options)) == ["packet"]


def test_packets_spare_the_filler(bench):
    product = matmul(128, 256, 64, "bf16", Step("add", "n"))
    options = {"array": "2x2", "plan": "m=64 n=32 k=32 k_run=128", "seeds": ()}
    combine, packet = (
        npu_rows(run_checked(bench, product, connections=strategy, **options).report)[0]
        for strategy in STRATEGIES[:2]
    )
    operands_and_result = 2 * (128 + 64) * 256 + 4 * 128 * 64
    # On npu1 a vector of the accumulator spans four rows, so the bias comes four times.
    assert bench.counted(packet, "ddr_bytes") == operands_and_result + 4 * 4 * 64
    assert combine["ddr_bytes"] == operands_and_result + 2 * 128 * 64


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_a_dynamic_shape_takes_combine_and_says_so(bench, strategy):
    product = matmul(40, 32, 48, "bf16", Step("add", "n"), dynamic="m")
    with pytest.warns(
        ConnectionsWarning, match=f"combine instead of {strategy}: its shape is dynamic"
    ):
        result = run_checked(bench, product, seeds=(), array="1x2", connections=strategy)
    assert strategies_of(result) == ["combine"]


def test_a_wave_too_long_for_the_bds_takes_combine_and_says_so(bench):
    product = matmul(16, 512, 16, "bf16", Step("add", "n"))
    options = {"array": "1x1", "plan": "k=16 k_run=16", "connections": "packet"}
    with pytest.warns(ConnectionsWarning, match="combine instead of packet: no plan has"):
        assert strategies_of(run_checked(bench, product, seeds=(), **options)) == ["combine"]


def test_ir_whose_other_fifos_leave_too_few_bds_takes_combine_and_says_so(bench, tmp_path):
    """Planned for combine: B's chains are short enough, but A and the results fill the pools."""
    product = matmul(64, 160, 16, "bf16", Step("add", "mn"))
    (model := tmp_path / "source.mlir").write_text(product.mlir())
    plan = "m=16 n=16 k=16 k_run=16 rows=4 rows_along_m=4 resident=0"
    options = Options("npu1", connections="combine", array="4x1", plan=plan)
    text = compiler.build_to(model, "distribute", options)
    text = text.replace('connections = "combine"', 'connections = "packet"')
    with pytest.warns(ConnectionsWarning, match="combine instead of packet"):
        assert strategies_of(run_checked(bench, product, text, seeds=())) == ["combine"]


def test_reprogram_warns_in_one_line_where_it_is_reported_to_hang(tmp_path):
    options = ["--target", "npu1", "--array", "1x1", "--connections", "reprogram"]
    command = [Path(sys.executable).with_name("amdaie-compile"), MATMUL_ADD, *options]
    done = subprocess.run([*command, "-o", tmp_path / "m.vmfb"], capture_output=True, text=True)
    assert done.returncode == 0
    (line,) = done.stderr.splitlines()
    assert "warning: " in line and "reported to hang npu1" in line and "Warning" not in line

    with warnings.catch_warnings():
        warnings.simplefilter("error", ConnectionsWarning)
        amdaie_flow.compile(MATMUL_ADD, target="npu2", array="1x1", connections="reprogram")


def layers(*depths):
    return "".join(
        matmul(64, k, 32 * (1 + number), "bf16", Step("add", "n"), name=f"layer{number}").mlir()
        for number, k in enumerate(depths)
    )


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("strategy", "depths", "configurations"),
    [
        ("auto", (64, 128), 1),
        ("packet", (64, 64), 1),
        ("packet", (64, 128), 2),
        ("reprogram", (64, 64), 1),
    ],
)
def test_kernels_share_a_configuration_only_if_they_agree(bench, strategy, depths, configurations):
    program = bench.compile(layers(*depths), array="2x1", connections=strategy)
    hashes = set()
    for number, k in [*enumerate(depths), (0, depths[0])]:
        product = matmul(64, k, 32 * (1 + number), "bf16", Step("add", "n"))
        inputs = product.inputs()
        result = bench.run(program, inputs, f"layer{number}", seeds=[1])
        product.check(inputs, result.outputs)
        assert strategies_of(result) == ["combine" if strategy == "auto" else strategy]
        hashes.add(npu_rows(result.report)[0]["configuration"])
    assert len(hashes) == configurations


def test_auto_takes_packets_where_combine_would_have_the_host_repack_an_addend(bench):
    product = matmul(512, 64, 512, "bf16", Step("add", "mn"), spec="km,kn->mn")
    auto, combine = (
        npu_rows(run_checked(bench, product, seeds=(), array="2x2", connections=strategy).report)[0]
        for strategy in ("auto", "combine")
    )
    assert (auto["connections"], auto["staged_bytes"]) == ("packet", 0)
    assert combine["staged_bytes"] >= 4 * 512 * 512


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_each_stages_text_and_the_artifacts_give_the_same_bytes(tmp_path, strategy):
    options = Options("npu1", connections=strategy, array="2x1", artifacts=tmp_path / "artifacts")
    compiler.build(MATMUL_ADD, options).save(straight := tmp_path / "straight.vmfb")
    for stage in ["connect", "allocate", "aie"]:
        text = tmp_path / f"{stage}.mlir"
        text.write_text(compiler.build_to(MATMUL_ADD, stage, options))
        amdaie_flow.compile(text).save(staged := tmp_path / "staged.vmfb")
        assert staged.read_bytes() == straight.read_bytes(), stage

    (folder,) = (tmp_path / "artifacts").iterdir()
    inputs, result = ADD.inputs(), np.zeros((128, 128), np.int32)
    npu = Emulator("npu1")
    npu.configure((folder / "design.pdi").read_bytes(), cores=folder)
    npu.execute((folder / "insts.bin").read_bytes(), [*inputs, result])
    ADD.check(inputs, [result])
