"""Real exporter output, against the references and tolerances that come with it."""

import json
import runpy

import numpy as np
import pytest

from e2e.harness import CORPUS, DTYPES, npu_rows, relative_error

CASES = {
    case["file"].removesuffix(".mlir"): case
    for case in json.loads((CORPUS / "cases.json").read_text())
}
REFERENCES = runpy.run_path(str(CORPUS / "references.py"))
SINGLE_DISPATCHES = {"linear_relu_bf16", "jax_dense_gelu_bf16", "matmul_i8", "matmul_add_i32"}
ATTENTION_LAYERS = {"bert_layer_bf16", "llama_one_layer_bf16", "paged_prefill_q4_sdpa_bf16"}


def draw(case, shapes):
    rng = np.random.default_rng(0)

    def values(spec, shape):
        if spec["dtype"] == "i1":
            return rng.integers(0, 2, shape)
        if "low" in spec:
            return rng.integers(spec["low"], spec["high"], shape, endpoint=True)
        return rng.standard_normal(shape) * spec.get("scale", 1.0)

    pairs = zip(case["inputs"], shapes, strict=True)
    return [values(spec, shape).astype(DTYPES[spec["dtype"]]) for spec, shape in pairs]


def check(bench, program, name, tolerance):
    """Run every shape that the case lists, and return the report of the first."""
    case, reports = CASES[name], []
    for shapes in [[spec["shape"] for spec in case["inputs"]], *case.get("other_shapes", [])]:
        inputs = draw(case, shapes)
        wanted = REFERENCES[name](*inputs)
        result = bench.run(program, inputs, case["function"], seeds=[1])
        wanted = wanted if isinstance(wanted, tuple) else (wanted,)
        for got, want, spec in zip(result.outputs, wanted, case["outputs"], strict=True):
            assert got.dtype == DTYPES[spec["dtype"]]
            assert relative_error(got, want) <= tolerance
        reports.append(result.report)
    return reports[0]


@pytest.mark.sampled(every=8)
@pytest.mark.parametrize("name", CASES)
def test_program(bench, name, target):
    case = CASES[name]
    precision = "fast" if "tolerance_native" in case else "exact"
    program = bench.compile(CORPUS / case["file"], target, precision=precision)
    report = check(bench, program, name, case["tolerance"])
    assert sum(row["macs"] for row in npu_rows(report)) >= 0.9 * case["macs"]
    if name in SINGLE_DISPATCHES:
        assert [row["placement"] for row in report["dispatches"]] == ["npu"]
    if case["kind"] == "attention":
        rows = [(row["kind"], row["placement"], row["macs"]) for row in report["dispatches"]]
        assert rows == [("attention", "npu", case["macs"])]
    if name in ATTENTION_LAYERS:
        assert [row["kind"] for row in npu_rows(report)].count("attention") == 1
        assert sum(row["macs"] for row in npu_rows(report)) == case["macs"]
    if name == "llama_one_layer_bf16":
        assert len({row["configuration"] for row in npu_rows(report)}) <= 2


@pytest.mark.parametrize("name", [n for n, case in CASES.items() if "tolerance_native" in case])
def test_exact_keeps_wide_floats_on_the_cpu_and_names_the_flag(bench, name):
    program = bench.compile(CORPUS / CASES[name]["file"])
    report = check(bench, program, name, CASES[name]["tolerance_native"])
    products = [row for row in report["dispatches"] if row["kind"] == "matmul"]
    assert products
    assert all("--precision fast" in row["reason"] for row in products)


@pytest.mark.parametrize("name", ["linear_requant_i8", "jax_dense_gelu_bf16"])
def test_under_the_cores_own_float_rule(bench, name):
    case = CASES[name]
    inputs = draw(case, [spec["shape"] for spec in case["inputs"]])
    program = bench.compile(CORPUS / case["file"])
    (got,) = program.run("main", inputs, device=bench.device, hardware_floats=True).outputs
    assert relative_error(got, REFERENCES[name](*inputs)) <= case["tolerance"]
