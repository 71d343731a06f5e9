"""Products of every size and layout, from MLIR to numbers."""

import numpy as np
import pytest

from e2e.harness import npu_rows
from e2e.products import Product, Step, matmul


def run(bench, product, target="npu1", **options):
    inputs = product.inputs()
    result = bench.run(bench.compile(product.mlir(), target, **options), inputs, seeds=[1])
    product.check(inputs, result.outputs)
    (row,) = result.report["dispatches"]
    assert row["placement"] == "npu"
    return row


@pytest.mark.sampled
@pytest.mark.parametrize("element", ["bf16", "i8"])
def test_aligned_product_uses_the_whole_array_in_place(bench, target, element):
    row = run(bench, matmul(512, 512, 512, element), target)
    assert row["staged_bytes"] == 0
    assert bench.counted(row, "cores") == {"npu1": 16, "npu2": 32}[target]
    if element == "i8":
        assert row["executed_macs"] == 512**3


def test_full_addend_needs_no_staging(bench):
    row = run(bench, matmul(256, 256, 256, "bf16", Step("add", "mn", "f32")), connections="combine")
    assert (row["connections"], row["staged_bytes"]) == ("combine", 0)


@pytest.mark.sampled
@pytest.mark.parametrize("array", ["1x1", "3x2", "2x3"])
def test_four_extra_operands_on_any_array(bench, array):
    epilogue = [Step("add", "n", "i32"), Step("scale", "m", "i8"), Step("add", "mn", "i16")]
    product = matmul(96, 40, 160, "i8", *epilogue, Step("scale", "", "i32"), Step("relu"))
    assert run(bench, product, array=array, connections="combine")["connections"] == "combine"


@pytest.mark.sampled
@pytest.mark.parametrize("spec", ["km,kn->mn", "km,nk->mn", "mk,nk->nm"])
def test_transposes_are_folded_into_the_kernel(bench, spec):
    assert run(bench, matmul(64, 64, 128, spec=spec), array="2x2")["staged_bytes"] == 0


def test_several_dimensions_on_each_side(bench):
    sizes = {"a": 3, "c": 5, "d": 4, "h": 6, "j": 2, "k": 9}
    run(bench, Product("ajck,hkjd->ahcd", sizes, "i16", (Step("add", "ha"),)), array="2x2")


@pytest.mark.sampled
@pytest.mark.parametrize("shape", [(1, 2, 1), (131, 67, 13), (1, 16384, 32), (2, 8, 128256)])
def test_primes_and_sizes_past_the_descriptors_fields(bench, shape):
    run(bench, matmul(*shape, "i8"))


def test_rows_too_far_apart_for_a_descriptors_stride(bench):
    program = bench.compile(
        """
        func.func @main(%x: tensor<8x4194368xi8>, %b: tensor<64x32xi8>) -> tensor<8x32xi32> {
          %a = tensor.extract_slice %x[0, 64] [8, 64] [1, 1]
               : tensor<8x4194368xi8> to tensor<8x64xi8>
          %zero = arith.constant dense<0> : tensor<8x32xi32>
          %y = linalg.matmul ins(%a, %b : tensor<8x64xi8>, tensor<64x32xi8>)
                             outs(%zero : tensor<8x32xi32>) -> tensor<8x32xi32>
          return %y : tensor<8x32xi32>
        }""",
        array="1x1",
    )
    a, b = matmul(8, 64, 32, "i8").inputs()
    x = np.zeros((8, 4194368), np.int8)
    x[:, 64:128] = a
    result = bench.run(program, [x, b], seeds=[])
    np.testing.assert_array_equal(result.outputs[0], a.astype(np.int32) @ b)
    assert npu_rows(result.report)[0]["staged_bytes"] == 0


@pytest.mark.sampled
@pytest.mark.parametrize(
    "product",
    [
        matmul(1, 1024, 2048, "i8", spec="mk,nk->mn"),
        Product("bk,bnk->bn", {"b": 16, "k": 256, "n": 64}),
        matmul(1, 8192, 64, "bf16", Step("add", "n"), spec="mk,nk->mn"),
    ],
    ids=["one row", "a batch of rows", "one short row from a long K"],
)
def test_thin_products_spread_over_the_array(bench, product):
    assert bench.counted(run(bench, product), "cores") == 16


@pytest.mark.sampled
def test_one_long_row_gives_each_shim_stream_a_core(bench):
    assert bench.counted(run(bench, matmul(1, 1024, 2048, spec="mk,nk->mn")), "cores") == 8


@pytest.mark.sampled
@pytest.mark.parametrize("spec", ["bmk,bnk->bmn", "bkm,bkn->bmn"])
def test_columns_that_split_k_add_up_their_sums(bench, target, spec):
    epilogue = (Step("add", "n"), Step("add", "mn", "i16"))
    product = Product(spec, {"b": 2, "m": 20, "k": 1000, "n": 40}, "i8", epilogue)
    row = run(bench, product, target, array="1x3", plan="columns_along=2 columns=3")
    assert bench.counted(row, "cores") == 3


def test_one_module_and_one_configuration_for_all_sizes(bench):
    sizes = {"b": 2, "m": 70, "k": 33, "n": 50}
    product = Product("bmk,bkn->bmn", sizes, "i8", (Step("add", "n"),), dynamic="bmkn")
    program = bench.compile(product.mlir(), array="2x2")
    configurations = set()
    whole_tiles = {"b": 2, "m": 512, "k": 512, "n": 512}
    for change in [{}, {"m": 1, "b": 3}, whole_tiles, {"k": 0}, {"m": 0}, {"b": 0}, {"n": 0}, {}]:
        inputs = product.inputs(**change)
        result = bench.run(program, inputs, seeds=[])
        product.check(inputs, result.outputs)
        configurations |= {row["configuration"] for row in npu_rows(result.report)}
    assert len(configurations) == 1


@pytest.mark.parametrize("shape", [(0, 8, 8), (8, 0, 8), (8, 8, 0)])
def test_empty_tensors(bench, shape):
    product = matmul(*shape, "i8", Step("add", "n"))
    inputs = product.inputs()
    product.check(inputs, bench.run(bench.compile(product.mlir()), inputs, seeds=[]).outputs)


def test_products_of_one_type_share_a_configuration_whatever_their_epilogues(bench):
    products = [
        matmul(
            64, 96, 128, "bf16", Step("add", "n", "bf16"), Step("relu"), result="bf16", name="f"
        ),
        matmul(40, 256, 64, "bf16", Step("add", "mn", "f32"), Step("tanh"), name="g"),
        matmul(128, 32, 200, "bf16", name="h"),
        matmul(8, 64, 32, "bf16", name="i"),
    ]
    program = bench.compile("".join(product.mlir() for product in products), array="2x2")
    configurations = set()
    for product in [*products, products[0]]:
        inputs = product.inputs()
        result = program.run(product.name, inputs, device=bench.device)
        product.check(inputs, result.outputs)
        configurations.add(result.report["dispatches"][0]["configuration"])
    assert len(configurations) == 1
