"""NaN, infinities and integer overflow, on sizes that the cores get padded."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from e2e.attentions import Attention, design
from e2e.harness import relative_error
from e2e.products import Step, matmul

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow):RuntimeWarning")


def assert_same_special_values(got, want, tolerance):
    got, finite = got.astype(np.float64), np.isfinite(want)
    np.testing.assert_array_equal(np.where(np.isfinite(got), 0, got), np.where(finite, 0, want))
    assert finite.any() and not finite.all()
    assert relative_error(got[finite], want[finite]) <= tolerance


@pytest.mark.sampled
@pytest.mark.parametrize("plan", [None, "columns_along=2 columns=2"], ids=["whole K", "split K"])
def test_products_and_epilogues_keep_nan_and_infinity_in_their_rows_and_columns(
    bench, target, plan
):
    epilogues = [(), (Step("add", "n"), Step("relu")), (Step("scale", "m"), Step("tanh"))]
    epilogues += [(Step("silu"),)]
    products = [matmul(13, 67, 19, "bf16", *each, name=f"f{i}") for i, each in enumerate(epilogues)]
    program = bench.compile("".join(p.mlir() for p in products), target, array="1x2", plan=plan)
    for product in products:
        a, b, *extras = inputs = product.inputs()
        a[0, 0], a[3, 66], a[12, 66], a[5, 2] = np.nan, np.inf, -np.inf, 0
        b[66, 18], b[2, 7], b[0, 3] = np.inf, -np.inf, np.nan
        for extra in extras:
            extra[8:11] = np.nan, np.inf, -np.inf
        with np.errstate(all="ignore"):
            want = product.expected(inputs)
        for hardware_floats in [False, True]:
            (got,) = program.run(
                product.name, inputs, device=bench.device, hardware_floats=hardware_floats
            ).outputs
            assert_same_special_values(got, want, 1e-4)
        inputs = product.inputs()  # Nothing stays behind in the array or in the padding.
        product.check(inputs, program.run(product.name, inputs, device=bench.device).outputs)


def test_block_floats_spread_nan_and_infinity_no_further(bench):
    product = matmul(13, 67, 19)
    a, b = inputs = product.inputs()
    a[0, 0], a[3, 66], b[66, 18], b[0, 3] = np.nan, np.inf, -np.inf, np.nan
    program = bench.compile(product.mlir(), "npu2", array="1x1", precision="fast")
    (got,) = program.run("main", inputs, device=bench.device).outputs
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(product.expected(inputs)))


def test_operands_rounded_to_bf16_are_not_rounded_again_to_block_floats(bench):
    rounded, written = matmul(13, 67, 19, "f32"), matmul(13, 67, 19, name="written")
    program = bench.compile(rounded.mlir() + written.mlir(), "npu2", array="1x1", precision="fast")
    inputs = rounded.inputs()
    narrow = [each.astype(ml_dtypes.bfloat16) for each in inputs]
    want = written.expected(narrow)
    (once,) = program.run("main", inputs, device=bench.device).outputs
    (in_blocks,) = program.run("written", narrow, device=bench.device).outputs
    assert relative_error(once, want) < 1e-5 < relative_error(in_blocks, want) < 2e-2


@pytest.mark.sampled
@pytest.mark.parametrize("element", ["i8", "i16", "i32"])
def test_integer_sums_wrap(bench, target, element):
    depth = 140_001 if element == "i8" else 67
    product = matmul(2, depth, 3, element, Step("add", "n"))
    a, b, bias = inputs = product.inputs()
    a[...], b[...], bias[...] = np.iinfo(a.dtype).min, np.iinfo(b.dtype).min, 2**31 - 1
    b[:, 1] = np.iinfo(b.dtype).max
    assert (abs(a.astype(float) @ b.astype(float)) > 2**31).all()
    program = bench.compile(product.mlir(), target, array="1x2")
    product.check(inputs, program.run("main", inputs, device=bench.device).outputs)


def test_attention_keeps_nan_and_infinity_in_their_heads_rows_and_columns(bench, target):
    attention = Attention(19, 77, 20, h=10, result="f32")
    kernels = design([attention.kernel("main")], target, (1, 2), plan="attention.stages=2")
    inputs = attention.inputs()
    for head, (operand, value) in enumerate(itertools.product(inputs, [np.nan, np.inf, -np.inf])):
        operand[0, head, ..., 5, 3] = value
    (got,) = bench.compile(kernels, target).run("main", inputs, device=bench.device).outputs
    with np.errstate(all="ignore"):
        want = attention.reference(inputs)
    spoilt_by_v = np.isinf(want) & np.isnan(got)  # A difference that docs/models.md states.
    assert_same_special_values(got, np.where(spoilt_by_v, np.nan, want), 2**-6)
