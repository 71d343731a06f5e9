"""A model is one job on the device: resident weights and state, and chained kernels."""

import numpy as np
import pytest
from iree import runtime as iree
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import amdaie_flow
from amdaie_flow import Error, Program
from amdaie_flow.runtime import stream
from amdaie_flow.runtime.emulated import EmulatedDevice
from amdaie_flow.runtime.program import vmfb_of
from amdaie_flow.runtime.resident import Allocation
from e2e.harness import npu_rows
from e2e.perceptrons import Layer, Perceptron, literal

RAGGED = Perceptron(
    13, 50, (Layer(301), Layer(22, skips=4), Layer(90)), is_dynamic=True, name="ragged"
)
MISALIGNED = Perceptron(8, 16, (Layer(40), Layer(16, skips=1)), name="misaligned")
W = np.random.default_rng(1).integers(-1, 2, (32, 32)).astype(bfloat16)

# `step` multiplies the state, `append` writes a row of the cache and reads all of it, and `joined`
# multiplies by two weights from an archive, one on top of the other. `tied` reads a weight on the
# CPU too. `snapshot` writes two rows of the cache, and keeps a copy from between the two.
_PRODUCT = """
  %{y}.zero = arith.constant dense<0.0> : tensor<4x{n}xf32>
  %{y}.sums = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%{x}, %{w} : !rows, tensor<{n}x32xbf16>) outs(%{y}.zero : tensor<4x{n}xf32>)
    -> tensor<4x{n}xf32>
  %{y} = arith.truncf %{y}.sums : tensor<4x{n}xf32> to tensor<4x{n}xbf16>
"""
_STATE = f"""
!rows = tensor<4x32xbf16>
!square = tensor<32x32xbf16>
util.global private @w = {literal(W)}
util.global private @table = {literal(-W)}
util.global private @top = #flow.parameter.named<"model"::"top"> : !square
util.global private @bottom = #flow.parameter.named<"model"::"bottom"> : !square
util.global private mutable @h = dense<1.0> : !rows
util.global private mutable @cache = dense<0.0> : !square
util.global private mutable @copy = dense<0.0> : !square
util.func public @step() {{
  %w = util.global.load @w : !square
  %h = util.global.load @h : !rows
  {_PRODUCT.format(y="y", x="h", w="w", n=32)}
  util.global.store %y, @h : !rows
  util.return
}}
util.func public @get() -> !rows {{
  %h = util.global.load @h : !rows
  util.return %h : !rows
}}
util.func public @put(%h: !rows) {{
  util.global.store %h, @h : !rows
  util.return
}}
util.func public @append(%x: !rows, %at: index) -> !rows {{
  %w = util.global.load @w : !square
  %old = util.global.load @cache : !square
  {_PRODUCT.format(y="new", x="x", w="w", n=32)}
  %cache = tensor.insert_slice %new into %old[%at, 0] [4, 32] [1, 1] : !rows into !square
  util.global.store %cache, @cache : !square
  {_PRODUCT.format(y="y", x="x", w="cache", n=32)}
  util.return %y : !rows
}}
util.func public @snapshot(%x: !rows) -> (!rows, !rows) {{
  %w = util.global.load @w : !square
  %old = util.global.load @cache : !square
  %copy = util.global.load @copy : !square
  {_PRODUCT.format(y="y", x="x", w="old", n=32)}
  {_PRODUCT.format(y="z", x="x", w="copy", n=32)}
  {_PRODUCT.format(y="new", x="x", w="w", n=32)}
  %first = tensor.insert_slice %new into %old[0, 0] [4, 32] [1, 1] : !rows into !square
  %second = tensor.insert_slice %new into %first[4, 0] [4, 32] [1, 1] : !rows into !square
  util.global.store %second, @cache : !square
  util.global.store %first, @copy : !square
  util.return %y, %z : !rows, !rows
}}
util.func public @joined(%x: !rows) -> tensor<4x64xbf16> {{
  %top = util.global.load @top : !square
  %bottom = util.global.load @bottom : !square
  %w = tensor.concat dim(0) %top, %bottom : (!square, !square) -> tensor<64x32xbf16>
  {_PRODUCT.format(y="y", x="x", w="w", n=64)}
  util.return %y : tensor<4x64xbf16>
}}
util.func public @tied(%row: index) -> !rows {{
  %w = util.global.load @table : !square
  %x = tensor.extract_slice %w[%row, 0] [4, 32] [1, 1] : !square to !rows
  %bits = arith.bitcast %x : !rows to tensor<4x32xi16>
  %ones = math.ctpop %bits : tensor<4x32xi16>
  %counts = arith.sitofp %ones : tensor<4x32xi16> to !rows
  {_PRODUCT.format(y="y", x="counts", w="w", n=32)}
  util.return %y : !rows
}}
"""
X = np.random.default_rng(2).integers(-1, 2, (4, 32)).astype(bfloat16)


def times(x, w):
    return (x.astype(np.float32) @ w.astype(np.float32).T).astype(bfloat16)


def copies_only_its_own(result, x):
    """Tells whether the host copied just the input, with any padding, and the output."""
    padded = npu_rows(result.report)[0]["staged_bytes"] or x.nbytes
    return result.report["host_copied_bytes"] <= padded + x.nbytes + result.outputs[0].nbytes


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder, index = tmp_path_factory.mktemp("chains"), iree.ParameterIndex()
    index.add_buffer("top", W.view(np.uint16))
    index.add_buffer("bottom", (-W).view(np.uint16))
    index.create_archive_file(str(folder / "model.irpa"))
    (folder / "model.mlir").write_text(_STATE + RAGGED.mlir() + MISALIGNED.mlir())
    compiled = amdaie_flow.compile(folder / "model.mlir", target="npu2", array="2x2")
    return vmfb_of(compiled), [folder / "model.irpa"]


@pytest.fixture
def run(module):
    program = Program(*module)
    return lambda name, *inputs, **options: program.run(name, inputs, device="emulator", **options)


def test_ragged_matmuls_are_one_submission_and_copy_no_weight_twice(run):
    for seed, rows in enumerate((13, 1, 40, 13)):
        inputs = RAGGED.inputs(seed, rows)
        result = run("ragged", *inputs, seed=seed)
        RAGGED.check(inputs, result.outputs)
        assert (result.report["submissions"], len(npu_rows(result.report))) == (1, 3)
        assert copies_only_its_own(result, inputs[0]) == (seed > 0)


def test_a_launch_for_each_dispatch_gives_the_same_result_and_counters(run):
    inputs = RAGGED.inputs()
    chained, apart = (run("ragged", *inputs, launch_each=each) for each in (False, True))
    RAGGED.check(inputs, apart.outputs)
    assert apart.report["submissions"] == 3
    for key in ("ddr_bytes", "executed_macs"):
        first, second = ([row[key] for row in npu_rows(each.report)] for each in (chained, apart))
        assert first == second


def test_a_slice_that_dmas_cannot_reach_cuts_the_chain_and_says_so(run):
    result = run("misaligned", *(inputs := MISALIGNED.inputs()))
    MISALIGNED.check(inputs, result.outputs)
    (split,) = result.report["splits"]
    assert split["reason"] == "the host has to pad or reorder a result of the NPU"


def test_state_stays_on_the_device_and_every_function_sees_it(run):
    assert_array_equal(run("get").outputs[0], np.ones_like(X))
    run("put", X)
    run("step")
    assert run("step", seed=1).report["host_copied_bytes"] == X.nbytes
    assert_array_equal(run("get").outputs[0], times(times(X, W), W))


def test_a_cache_is_appended_to_in_place_by_patching_the_position(run, monkeypatch):
    cache = np.zeros_like(W)
    for at in (0, 28, 5):
        cache[at : at + 4] = times(X, W)
        result = run("append", X, at)
        assert_array_equal(result.outputs[0], times(X, cache))
        assert result.report["submissions"] == 1
        monkeypatch.setattr(stream, "issue", None)  # Nothing is scheduled again.
    assert copies_only_its_own(result, X)
    with pytest.raises(Error, match="reaches from element 928 to 1055 of a tensor of 1024"):
        run("append", -X, 29)
    assert_array_equal(run("append", X, 5).outputs[0], times(X, cache))


def test_a_state_may_take_a_value_that_another_has_had_on_its_way(run):
    run("snapshot", X)
    for got, count in zip(run("snapshot", X).outputs, (8, 4), strict=True):
        state = np.zeros_like(W)
        state[:count] = np.tile(times(X, W), (count // 4, 1))
        assert_array_equal(got, times(X, state))


def test_weights_are_joined_from_their_archive_by_no_cpu_dispatch(run):
    run("joined", X)
    result = run("joined", X)
    assert_array_equal(result.outputs[0], times(X, np.concatenate([W, -W])))
    assert [row["placement"] for row in result.report["dispatches"]] == ["npu"]
    assert copies_only_its_own(result, X)


def test_a_weight_that_the_cpu_reads_too_is_uploaded_once(run):
    run("tied", 0)
    result = run("tied", 8)
    counts = np.bitwise_count((-W)[8:12].view(np.uint16))
    assert_array_equal(result.outputs[0], times(counts, -W))
    assert [row["placement"] for row in result.report["dispatches"]] == ["cpu", "npu"]
    assert copies_only_its_own(result, X)


@pytest.mark.parametrize("failing", range(3), ids=["state", "weights", "arena"])
def test_running_out_of_device_memory_leaves_the_program_usable(run, monkeypatch, failing):
    on_host, sizes = Allocation.on_host, iter(range(10))
    with monkeypatch.context() as patch, pytest.raises(Error, match="out of memory"):
        patch.setattr(
            Allocation, "on_host", lambda n: on_host(n if next(sizes) < failing else 2**60)
        )
        run("step")
    run("step")
    assert_array_equal(run("get").outputs[0], times(np.ones_like(X), W))


def test_a_failed_submission_commits_no_state(run, monkeypatch):
    def fail(*_):
        raise Error("planted")

    with monkeypatch.context() as patch, pytest.raises(Error, match="planted"):
        patch.setattr(EmulatedDevice, "_load", fail)
        run("step")
    assert_array_equal(run("get").outputs[0], np.ones_like(X))
