"""A core whose program or stack overflows gets another plan, and the result is still right."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import amdaie_flow
from amdaie_flow import Error
from amdaie_flow.replanning import Replanner
from tests.codegen import stand_in_peano

BYTES_PER_CALL = 40
"""With this much code for each intrinsic, a core holds one function but not two."""
FUNCTIONS = {"tanh": np.tanh, "exp": np.exp}


def model(epilogues, size):
    """Each epilogue is a list of math ops, and follows a matmul of its own."""
    square, wide = (f"tensor<{size}x{size}x{element}>" for element in ("bf16", "f32"))
    lines = [
        "#same = affine_map<(i, j) -> (i, j)>",
        f"func.func @main(%y0: {square}, %w: {square}) -> {square} {{",
        "%zero = arith.constant 0.0 : f32",
        f"%wide = tensor.empty() : {wide}",
        f"%narrow = tensor.empty() : {square}",
        f"%zeros = linalg.fill ins(%zero : f32) outs(%wide : {wide}) -> {wide}",
    ]
    for at, names in enumerate(epilogues):
        lines += [
            f"%p{at} = linalg.matmul ins(%y{at}, %w : {square}, {square})",
            f"    outs(%zeros : {wide}) -> {wide}",
            f"%y{at + 1} = linalg.generic {{indexing_maps = [#same, #same],",
            '    iterator_types = ["parallel", "parallel"]}',
            f"    ins(%p{at} : {wide}) outs(%narrow : {square}) {{",
            "^bb0(%v0: f32, %old: bf16):",
            *(f"%v{step + 1} = math.{name} %v{step} : f32" for step, name in enumerate(names)),
            f"%rounded = arith.truncf %v{len(names)} : f32 to bf16",
            "linalg.yield %rounded : bf16",
            f"}} -> {square}",
        ]
    return "\n".join([*lines, f"return %y{len(epilogues)} : {square}", "}"])


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """Compile with a stand-in for Peano, check the result, and return the report."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(epilogues, size=32, **settings):
        (tmp_path / "model.mlir").write_text(model(epilogues, size))
        peano = stand_in_peano.install(tmp_path / "peano", **settings)
        options = {"target": "npu1", "array": "1x1", "peano": peano}
        program = amdaie_flow.compile(tmp_path / "model.mlir", **options)
        want, w = (np.random.default_rng(0).standard_normal((2, size, size)) / size**0.5).astype(
            bfloat16
        )
        result = program.run("main", [want, w], device="emulator")
        for names in epilogues:
            want = want.astype(np.float32) @ w.astype(np.float32)
            for name in names:
                want = FUNCTIONS[name](want)
            want = want.astype(bfloat16)
        got = result.outputs[0].astype(np.float32)
        np.testing.assert_allclose(got, want.astype(np.float32), rtol=0.02, atol=0.01)
        return result.report

    return run


def placements(report):
    return [row["placement"] for row in report["dispatches"]]


def test_a_stack_that_overflows_is_given_more(checked, monkeypatch):
    tighten, overflows = Replanner.tighten, []
    monkeypatch.setattr(Replanner, "tighten", lambda *a: overflows.extend(a[1]) or tighten(*a))
    # Three frames pass what the first plan's buffers leave.
    assert placements(checked([[]], size=192, frame_bytes=6000)) == ["npu"]
    assert overflows
    assert all(each.error.is_stack for each in overflows)


@pytest.mark.slow
def test_epilogues_that_overflow_together_get_a_configuration_each(checked):
    report = checked([["tanh"], ["exp"]], bytes_per_call=BYTES_PER_CALL)
    assert placements(report) == ["npu", "npu"]
    assert report["configuration_changes"] == 1


def test_the_end_of_an_epilogue_that_overflows_runs_on_the_cpu(checked):
    assert placements(checked([["tanh", "exp", "tanh"]], bytes_per_call=BYTES_PER_CALL)) == [
        "npu",
        "cpu",
    ]


@pytest.mark.slow
def test_an_overflow_that_no_plan_mends_is_an_error(checked):
    with pytest.raises(Error, match="bytes, but a core holds 16384"):
        checked([[]], extra_code_bytes=16384)
