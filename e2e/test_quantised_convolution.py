"""The body and the head of a residual network in ONNX's QDQ form, against ONNX's evaluator."""

import numpy as np
import pytest

from tests.frontend.onnx_cases import Fed, Node, reference, saved


def network(dtype, spread):
    """With a `spread` of 1 all scales are powers of two, so that f32 is exact and ties are many."""
    rng, low = np.random.default_rng(0), np.iinfo(dtype).min

    def scale(size, shape=()):
        return np.asarray(size * rng.uniform(1, spread, shape), np.float32)

    def quantized(x, size, zero_point):
        parameters = scale(size), dtype(low + zero_point)
        return Node("DequantizeLinear", Node("QuantizeLinear", x, *parameters), *parameters)

    def weights(*shape):
        codes, bias = rng.integers(-8, 9, shape, np.int8), rng.integers(-99, 99, shape[0], np.int32)
        return [
            Node("DequantizeLinear", each, scale(size, shape[0]), axis=0)
            for each, size in ((codes, 2**-5), (bias, 2**-5))
        ]

    def fed(*shape):
        codes = Fed(rng.integers(low, low + 256, shape, dtype))
        return Node("DequantizeLinear", codes, scale(2**-3), dtype(low + 101))

    x = quantized(Node("Conv", fed(1, 3, 16, 16), *weights(24, 3, 3, 3), pads=[1] * 4), 2**-2, 0)
    x = quantized(Node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 2**-2, 0)
    x = quantized(Node("Conv", x, *weights(24, 24, 1, 1)), 2**-2, 127)
    body = Node("Relu", Node("Add", fed(1, 24, 8, 8), x))
    x = quantized(Node("GlobalAveragePool", fed(2, 24, 4, 4)), 2**-4, 21)
    head = Node("Gemm", quantized(Node("Flatten", x), 2**-4, 21), *weights(10, 24), transB=1)
    return [Node("QuantizeLinear", each, scale(2**-2), dtype(low + 99)) for each in (body, head)]


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize("case", [(np.uint8, 1), (np.int8, 1.5)])
def test_a_network_goes_from_codes_to_codes_on_the_npu(bench, tmp_path, case, target):
    wanted = list(map(reference, ends := network(*case)))
    path, inputs = saved(tmp_path, ends, wanted)
    result = bench.run(bench.compile(path, target, array="2x2"), inputs, seeds=[])
    for got, want in zip(result.outputs, wanted, strict=True):
        np.testing.assert_array_equal(got, want)
        assert len(set(want.flat)) > 5
    assert (result.report["submissions"], result.report["configuration_changes"]) == (1, 0)
