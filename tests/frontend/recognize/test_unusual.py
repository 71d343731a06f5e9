"""What stock IREE runs gives the same values here, from the kernel that it should."""

import numpy as np

from tests.frontend import test_attention
from tests.frontend.numpy_npu import Model
from tests.frontend.recognize.graph import Graph
from tests.frontend.test_attention import attend, softmax
from tests.frontend.test_recognition import check, draw


def test_an_epilogue_reads_a_widened_scalar(program):
    model = program("unusual")
    check(model, "widened_scalar", draw(model, "widened_scalar"), lambda a, b, s: a @ b * s, "N")


def test_a_matmul_leaves_its_dispatch_region(program):
    model = program("unusual")
    check(model, "dispatch_region", draw(model, "dispatch_region"), np.dot, "N")


def test_a_packed_mask_is_unpacked(program):
    model, seen = program("unusual"), np.tri(8, dtype=bool)
    inputs = [*draw(model, "packed_mask")[:3], np.packbits(seen, bitorder="little").view(np.int8)]
    _, letters = test_attention.check(model, "packed_mask", inputs, lambda *x: attend(*x[:3], seen))
    assert letters == "cA"


def test_no_keys_give_zeros(program):
    model = program("unusual_torch")
    (got,), rows = model.run("any_keys", *draw(model, "any_keys", 0, 0))
    np.testing.assert_array_equal(got, np.zeros((4, 16)))
    assert "attention" in [row.kind for row in rows]


def test_onnx_s_guard_on_the_mask_is_fused(program):
    model = program("unusual_onnx")
    inputs = draw(model, "row_guard")
    inputs[3][2] = -np.inf
    _, letters = test_attention.check(
        model, "row_guard", inputs, lambda q, k, v, mask: softmax(q @ k + mask) @ v
    )
    assert letters == "A"


def test_a_chain_is_longer_than_python_s_stack(tmp_path):
    graph, rng = Graph(), np.random.default_rng(0)
    a, b, chain = (graph.argument(rng.integers(-3, 4, (4, 4)), "i32") for _ in range(3))
    for _ in range(600):
        chain = (chain + a).transpose()
    result = a.dot(b, "i32") + chain
    (tmp_path / "chain.mlir").write_text(graph.text("main", result))
    inputs = [each.value for each in graph.arguments]
    (got,), _ = Model(tmp_path / "chain.mlir").run("main", *inputs)
    np.testing.assert_array_equal(got, result.value)
