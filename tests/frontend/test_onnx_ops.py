"""ONNX's matmuls and quantised ops against its specification."""

from importlib import import_module

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from onnx import helper
from onnx.backend.test.case import node as node_tests

import amdaie_flow
from tests.frontend.numpy_npu import Model
from tests.frontend.onnx_cases import Fed, Node, Output, reference, saved
from tests.frontend.test_inputs import message_for

BYTES = (np.int8, np.uint8)
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def codes(self, shape, dtype=None):
        limits = np.iinfo(dtype := dtype or self.one_of(*BYTES))
        return np.asarray(self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))

    def scale(self, shape, size=2**-4):
        """With so few bits the results are exact, and ties are common."""
        return np.asarray(size * self.rng.choice([0.5, 1, 2], shape), np.float32)

    def given(self, array):
        return self.one_of(array, Fed(array))

    def shapes(self):
        m, n, k = (self.one_of(1, 3, 5, 8) for _ in range(3))
        batches = [(), (), (2,), (1,), (3, 2), (3, 1), (1, 2)]
        a, b = (*self.one_of(*batches), m, k), (*self.one_of(*batches), k, n)
        return self.one_of(a, a, a, (k,)), self.one_of(b, b, b, (k,))

    def fed(self, array):
        dynamic = [axis for axis, size in enumerate(array.shape) if size > 1]
        return Fed(array, self.one_of((), (), tuple(dynamic), tuple(dynamic[:1])))

    def parameter_shape(self, shape, summed):
        """Gives the shape in the model, and the one that broadcasts as the specification says."""
        if len(shape) == 1:
            return self.one_of((), (1,)), ()
        full = tuple(1 if axis == len(shape) + summed else x for axis, x in enumerate(shape))
        vector = (shape[-3 - summed],), full[-2:]
        return self.one_of(((), ()), ((1,), ()), vector, vector, (full, full))

    def quantized(self, shape, summed):
        """Gives the codes, scale and zero point for the model, and then for the evaluator.

        That broadcasts a vector for A's rows along its columns.
        """
        codes, (written, meant) = self.codes(shape), self.parameter_shape(shape, summed)
        scale, zero = self.scale(meant), self.codes(meant, codes.dtype) * self.one_of(0, 1, 1, 1)
        parameters = [self.given(np.reshape(each, written)) for each in (scale, zero)]
        codes_in_model = self.one_of(self.fed(codes), codes if summed == -2 else Fed(codes))
        return [codes_in_model, *parameters], [codes, scale, np.asarray(zero)]

    def matmul(self):
        dtype = self.one_of(bfloat16, bfloat16, np.int32, np.uint32)
        a, b = (self.rng.integers(-4, 5, shape).astype(dtype) for shape in self.shapes())
        return Node("MatMul", self.fed(a), self.fed(b)), np.matmul(a, b).astype(dtype)

    def matmul_integer(self):
        (a, plain_a), (b, plain_b) = map(self.quantized, self.shapes(), (-1, -2))
        count = self.one_of(2, 3, 4, 4, 4)
        written, plain = ([x[0], y[0], x[2], y[2]][:count] for x, y in [(a, b), (plain_a, plain_b)])
        if count == 4 and self.one_of(True, False, False):
            written[2] = plain[2] = None
        return Node("MatMulInteger", *written), _as_matrices("MatMulInteger", plain, 1)

    def qlinear_matmul(self):
        (a, plain_a), (b, plain_b) = map(self.quantized, self.shapes(), (-1, -2))
        y = [self.scale((), 0.5), self.codes(())]
        want = _as_matrices("QLinearMatMul", [*plain_a, *plain_b, *y], 3)
        return Node("QLinearMatMul", *a, *b, *map(self.given, y)), want

    def convolution(self, op):
        rank, group = self.one_of(1, 2, 2), self.one_of(1, 1, 2)
        x, w = (
            self.codes((2, 2 * group, *[self.one_of(7, 8)] * rank)),
            self.codes((4, 2, *[3] * rank)),
        )
        attributes = {"group": group} | self.one_of(
            {"pads": [1, 2, 0, 1][: 2 * rank], "strides": [2] * rank},
            {"pads": [1] * 2 * rank, "dilations": [2] * rank},
            {"auto_pad": self.one_of("SAME_LOWER", "SAME_UPPER"), "strides": [2] * rank},
            {},
        )
        by_filter = self.one_of((), (4,), (4,)) if rank == 2 else ()
        zx, zw = self.given(self.codes((), x.dtype)), self.given(self.codes(by_filter, w.dtype))
        if op == "ConvInteger":
            return Node(op, Fed(x), self.given(w), zx, zw, **attributes)
        sx, sw, sy = (self.given(self.scale(*x)) for x in [[()], [by_filter], [(), 1]])
        # The evaluator adds the zero point before it rounds, which differs for an odd one.
        zy, bias = self.codes(()) // 2 * 2, self.codes(4, np.int16).astype(np.int32)
        return Node(op, Fed(x), sx, zx, self.given(w), sw, zw, sy, zy, bias, **attributes)

    def dequantized(self, shape, axis=None, dtype=None, given=Fed):
        size = () if axis is None else shape[axis]
        codes = self.codes(shape, dtype)
        parameters = self.scale(size), self.codes(size, codes.dtype)
        return Node("DequantizeLinear", given(codes), *parameters, axis=axis or 0)


def _as_matrices(op, arrays, b_place):
    """Evaluates with vectors as matrices, which is what a zero point's shape refers to."""
    a, b = arrays[0], arrays[b_place]
    arrays = [np.atleast_2d(a), *arrays[1:]]
    arrays[b_place] = b[:, None] if b.ndim == 1 else b
    return reference(Node(op, *arrays)).squeeze(((-2,) * (a.ndim == 1)) + ((-1,) * (b.ndim == 1)))


def run(folder, cases, wanted=None, tolerance=0.0, **options):
    """Compares the results, and gives the operands' types of each kernel on the NPU."""
    wanted = wanted or list(map(reference, cases))
    path, inputs = saved(folder, cases, wanted)
    outputs, rows = (model := Model(path, **options)).run("main", *inputs)
    for case, got, want in zip(cases, outputs, wanted, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), case
        limit = tolerance * np.abs(want.astype(float)).max()
        np.testing.assert_allclose(got.astype(float), want.astype(float), 0, limit, err_msg=case)
    kernels = [
        model.argument_types(row)[:2]
        for row in rows
        if row.placement == "npu" and row.kind in ("matmul", "convolution")
    ]
    return [{each.split(",")[0].rstrip(">").split("x")[-1] for each in x} for x in kernels], rows


def test_the_node_tests_of_onnx(tmp_path):
    for name in ("matmul", "matmulinteger", "qlinearmatmul", "convinteger", "qlinearconv"):
        import_module(f"{node_tests.__name__}.{name}")  # Collecting every op's takes far longer.
    cases, wanted = [], []
    for test in node_tests._NodeTestCases:
        (node,), ((inputs, (output,)),) = test.model.graph.node, test.data_sets
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        cases.append(Node(node.op_type, *map(Fed, inputs), **attributes))
        wanted.append(np.asarray(output))
    assert len({case.op for case in cases}) == 5
    run(tmp_path, cases, wanted, tolerance=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_matmuls(tmp_path, seed):
    draw = Draw(seed)
    kinds = [draw.matmul] * 3 + [draw.matmul_integer] * 5 + [draw.qlinear_matmul] * 5
    kernels, _ = run(tmp_path, *zip(*(kind() for kind in kinds), strict=True))
    assert kernels.count({"i8"}) >= 10 and len(kernels) - kernels.count({"i8"}) == 3


def test_a_size_of_the_batch_may_be_dynamic_in_one_operand(tmp_path):
    rng, cases, wanted = np.random.default_rng(0), [], []
    for batch, left, right in [((2,), (0,), ()), ((3, 2), (), (1,)), ((3, 2), (0, 1), (0,))]:
        a, b = (rng.integers(-4, 5, x).astype(bfloat16) for x in [(*batch, 4, 3), (3, 2, 3, 5)])
        cases.append(Node("MatMul", Fed(a, left), Fed(b, right)))
        wanted.append(np.matmul(a, b).astype(bfloat16))
    assert run(tmp_path, cases, wanted)[0] == [{"bf16"}] * 3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_generated_convolutions(tmp_path, seed):
    draw = Draw(seed)
    run(tmp_path, [draw.convolution(op) for op in ["ConvInteger", "QLinearConv"] * 2])


def test_qdq_matmuls_multiply_bytes(tmp_path):
    q = (draw := Draw(0)).dequantized
    weights = q((5, 16), 0, np.int8, given=np.asarray)
    layer = Node("Gemm", q((8, 16)), weights, draw.scale(5), transB=1)
    cases = [
        Node("QuantizeLinear", layer, draw.scale((), 4), np.uint8(3)),
        Node("MatMul", q((2, 8, 16), 1), q((16, 5), -1)),
        Node("MatMul", q((2, 8, 16), 0), Node("Transpose", q((2, 5, 16), 1), perm=[0, 2, 1])),
        Node(
            "Gemm",
            q((16, 8), 1),
            q((16, 5)),
            Fed(draw.scale((8, 1))),
            transA=1,
            alpha=2.0,
            beta=0.5,
        ),
    ]
    kernels, rows = run(tmp_path, cases, tolerance=1e-6)
    assert kernels == [{"i8"}] * len(kernels)
    assert {row.placement for row in rows if row.macs} == {"npu"}


def test_qdq_convolutions_and_pools_take_bytes(tmp_path):
    q = (draw := Draw(0)).dequantized
    filters = Node("DequantizeLinear", draw.codes((4, 9, 3, 3), np.int8), draw.scale(4), axis=0)
    image, by_channel = q((2, 9, 7, 8), dtype=np.uint8), q((1, 9, 7, 8), 1, np.int8)
    cases = [
        Node("Conv", image, filters, draw.scale(4), pads=[1, 2, 0, 1], strides=[2, 1]),
        Node("MaxPool", by_channel, kernel_shape=[3, 3], strides=[1, 2], pads=[1, 2, 0, 1]),
        Node("MaxPool", image, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0]),
    ]
    kernels, rows = run(tmp_path, cases, tolerance=1e-6)
    assert all("i8" in types for types in kernels)
    assert [row.kind for row in rows if row.placement == "npu"] == ["convolution"] * 3


@pytest.mark.slow
def test_near_misses_of_qdq_convolutions_and_pools_are_right(tmp_path):
    q = (draw := Draw(4)).dequantized
    image, filters, window = (1, 4, 6, 6), (2, 4, 3, 3), {"kernel_shape": [2, 2]}
    negated = Node("DequantizeLinear", Fed(draw.codes(image)), np.float32(-1))
    cases = [
        Node("Conv", q(image, 1), q(filters)),
        Node("Conv", q(image), q(filters, 1)),
        Node("MaxPool", negated, **window),
        Node("MaxPool", q(image, 2), **window),
        Node("MaxPool", q(image, 3), **window),
    ]
    assert not any("i8" in types for types in run(tmp_path, cases, tolerance=1e-5)[0])


@pytest.mark.slow
def test_constants_of_a_quantised_layer_fold_at_compile_time(tmp_path):
    q = (draw := Draw(1)).dequantized
    weights = Node("DequantizeLinear", draw.codes((64, 32), np.int8), draw.scale(32), axis=1)
    layer = Node("QuantizeLinear", Node("MatMul", q((8, 64)), weights), draw.scale((), 8))
    _, rows = run(tmp_path, [layer])
    assert [row.placement for row in rows] == ["npu"]


def layers_of_bytes(draw):
    """The first layer's weights have zero points of their own, and the second's are centred."""
    x = Fed(draw.codes((24, 96), np.uint8))
    for zero_points in (draw.codes(96, np.uint8) // 8 + 112, np.full(96, 128, np.uint8)):
        weights = draw.codes((96, 96), np.uint8), draw.scale(96, 2**-10), zero_points
        activations = np.float32(2**-5), np.uint8(120)
        x = Node("QLinearMatMul", x, *activations, *weights, *activations)
    return x


def test_zero_points_and_requantisation_leave_the_cpu_nothing(tmp_path):
    want = reference(case := layers_of_bytes(Draw(0)))
    path, inputs = saved(tmp_path, [case], [want])
    result = amdaie_flow.compile(path, target="npu1", array="1x1").run("main", inputs)
    np.testing.assert_array_equal(result.outputs[0], want)
    assert [row["placement"] for row in result.report["dispatches"]] == ["npu"] * 3


@pytest.mark.slow
def test_dynamic_quantisation_leaves_the_cpu_only_its_own_passes(tmp_path):
    draw = Draw(3)
    x, weights = draw.rng.normal(1, 2, (2, 5, 32)).astype("f4"), draw.codes((32, 8), np.int8)
    quantize = Node("DynamicQuantizeLinear", Fed(x, (0, 1)))
    codes, scale, zero_point = (Output(quantize, place) for place in range(3))
    sums = Node("Cast", Node("MatMulInteger", codes, weights, zero_point), to=1)
    layer = Node("Add", Node("Mul", sums, Node("Mul", scale, draw.scale(8))), draw.scale(8))
    _, rows = run(tmp_path, [layer], tolerance=1e-6)
    assert [row.placement for row in rows] == ["cpu"] * 3 + ["npu"]
    edges = [Node("DynamicQuantizeLinear", Fed(each)) for each in (0 * x, abs(x), -abs(x))]
    run(tmp_path, [Output(each, place) for each in edges for place in range(3)])


@pytest.mark.slow
def test_near_misses_of_qdq_stay_as_written(tmp_path):
    q = (draw := Draw(2)).dequantized
    largest = Node("DequantizeLinear", Fed(np.full((1, 40_000), 255, np.uint8)), np.float32(1))
    tiny, huge = (
        Node("DequantizeLinear", Fed(draw.codes((8, 8))), np.float32(x)) for x in (2**-100, 2**100)
    )
    cases = [
        Node("MatMul", q((8, 8), 1), q((8, 8))),
        Node("MatMul", q((8, 8)), q((8, 8), 0)),
        Node("Gemm", q((8, 8)), q((8, 8), 1), transB=1),
        Node("MatMul", q((8, 8)), Node("Transpose", q((8, 8), 1))),
        Node("MatMul", q((8, 8), dtype=np.int16), q((8, 8), dtype=np.int16)),
        Node("MatMul", Node("Relu", q((8, 8))), q((8, 8))),
        Node("MatMul", largest, Node("Transpose", largest)),
        Node("MatMul", tiny, huge),
    ]
    assert run(tmp_path, cases, tolerance=1e-3)[0] == []


def packed_case(draw, bits, block, depth, zero_points, has_groups=False):
    def packed(values):
        values = np.pad(values, [(0, 0), (0, -values.shape[1] % (8 // bits))])
        return (values.reshape(6, -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)

    blocks = -(-depth // block)
    codes, zeros = (draw.rng.integers(0, 2**bits, (6, x)) for x in (blocks * block, blocks))
    scales, a, bias = draw.scale((6, blocks)), draw.scale((2, 3, depth)), draw.scale(6)
    groups = np.arange(depth, dtype=np.int32) // block
    groups = draw.rng.permutation(groups) if has_groups else groups
    zeros = zeros if zero_points else np.full_like(zeros, 2 ** (bits - 1))
    stored = {None: None, "packed": packed(zeros).ravel(), "float": zeros.astype(np.float32)}
    node = Node(
        "MatMulNBits",
        *(Fed(a, (1,)), packed(codes).reshape(6, blocks, -1), scales.ravel(), stored[zero_points]),
        *(groups if has_groups else None, bias),
        K=depth,
        N=6,
        bits=bits,
        block_size=block,
    )
    weights = (codes[:, :depth] - zeros[:, groups]) * scales[:, groups]
    return Node("Neg", node), -(a @ weights.T + bias).astype(np.float32)


@pytest.mark.slow
def test_packed_weights(tmp_path):
    forms = [(4, 16, 48, "packed"), (4, 32, 40, None), (8, 16, 32, "packed")]
    forms += [(2, 16, 70, "packed"), (4, 16, 32, "float"), (4, 16, 48, "packed", True)]
    run(tmp_path, *zip(*(packed_case(Draw(0), *form) for form in forms), strict=True))


@pytest.mark.slow
def test_means_do_not_overflow_f16(tmp_path):
    x = np.random.default_rng(0).normal(100, 40, (1, 2, 40, 40)).astype(np.float16)
    ones, centred = np.ones(1600, np.float16), x - x.mean((2, 3), float, keepdims=True)
    normalised = centred / centred.std((2, 3), keepdims=True)
    cases = [
        (Node("GlobalAveragePool", Fed(x)), x.mean((2, 3), float, keepdims=True)),
        (Node("ReduceMean", Fed(x), np.int64([2, 3]), keepdims=0), x.mean((2, 3), float)),
        (Node("LayerNormalization", Fed(x.reshape(2, -1)), ones), normalised.reshape(2, -1)),
        (Node("InstanceNormalization", Fed(x), ones[:2], 0 * ones[:2]), normalised),
        (Node("CumSum", Fed(x.ravel()[:500]), np.int64(0)), x.ravel()[:500].cumsum(dtype=float)),
    ]
    run(tmp_path, [x for x, _ in cases], [y.astype(np.float16) for _, y in cases], 2**-10)


A, B, ONE = Fed(np.ones((4, 8), np.uint8)), Fed(np.ones((8, 3), np.uint8)), np.float32(1)
F8 = [Fed(np.ones((4, 4), float8_e4m3fn)), ONE, np.zeros((), float8_e4m3fn)]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Node("MatMulInteger", A, B, np.ones(8, np.uint8)), r"shape [8] does not fit"),
        (Node("MatMulInteger", A, B, np.ones((1, 8), np.uint8)), "only by row of A"),
        (
            Node(
                "QLinearMatMul",
                *[Node("Cast", A, to=17), *F8[1:]],
                Node("Cast", B, to=17),
                *F8[1:],
                *F8[1:],
            ),
            "only int8 and uint8",
        ),
    ],
)
def test_forms_outside_the_specification_are_refused(tmp_path, case, cause):
    message = message_for(saved(tmp_path, [Node("Cast", case, to=1)], [ONE])[0])
    assert f"cannot import 'onnx.{case.op}'" in message and cause in message
