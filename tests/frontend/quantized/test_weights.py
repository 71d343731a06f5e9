"""Quantised weights reach their kernel packed, in every spelling, and near misses stay right."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from torch.nn import functional as F

from amdaie_flow.pytorch.tensors import to_torch
from amdaie_passes.dialects.amdaie.weights import DequantizeOp
from tests.frontend.numpy_npu import Model
from tests.frontend.onnx_cases import Fed, saved
from tests.frontend.quantized import in_mlir, in_onnx, in_torch
from tests.frontend.quantized.schemes import Layer, draw_layer

WRITERS = {
    "torch": (in_torch.write_layers, in_torch.PACKINGS),
    "stablehlo": (partial(in_mlir.write_layers, in_mlir.stablehlo), in_mlir.PACKINGS),
    "linalg": (partial(in_mlir.write_layers, in_mlir.linalg), in_mlir.PACKINGS),
    "onnx": (in_onnx.write_layers, in_onnx.PACKINGS),
}


def code_bytes(model, row):
    """Gives None unless the row's kernel unpacks its weights."""
    first = model.kernels[row.name].body.block.first_op if row.placement == "npu" else None
    return first.codes.type.element_count() if isinstance(first, DequantizeOp) else None


def check_packed(folder, dialect, layers):
    WRITERS[dialect][0](path := folder / "model", layers)
    is_f32 = dialect == "onnx"
    model = Model(path, precision="fast" if is_f32 else "exact")
    inputs = [layer.numbers[0].astype("f4" if is_f32 else bfloat16) for layer in layers]
    outputs, rows = model.run("main", *inputs)
    for layer, got in zip(layers, outputs, strict=True):
        layer.check(got)
    sizes = [code_bytes(model, row) for row in rows if row.kind == "matmul"]
    assert sorted(sizes, key=str) == sorted((x.n * x.k * x.bits // 8 for x in layers), key=str)
    return rows


@pytest.mark.sampled
@pytest.mark.parametrize("dialect", WRITERS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]
)
def test_generated_schemes(tmp_path, dialect, seed):
    rng = np.random.default_rng([seed, len(dialect)])
    layers = [draw_layer(rng, WRITERS[dialect][1]) for _ in range(8 if seed else 4)]
    check_packed(
        tmp_path, dialect, [*map(in_onnx.expressible, layers)] if dialect == "onnx" else layers
    )


@pytest.mark.slow
def test_groups_that_the_cores_lack_are_gathered_by_the_cpu(tmp_path):
    layers = [Layer(group=16, k=264, n=22, variant=variant) for variant in (0, 1)]
    WRITERS["linalg"][0](path := tmp_path / "model", layers)
    outputs, rows = Model(path).run("main", *(layer.numbers[0] for layer in layers))
    for layer, got, row in zip(layers, outputs, rows, strict=True):
        layer.check(got)
        assert "a multiple of 32" in row.reason


LAYER = Layer(offset="minimum", n=16, variant=2)
X, (CODES, SCALES, MINIMUMS) = LAYER.numbers[0], LAYER.stored
RNG = np.random.default_rng(0)
BYTES, ZEROS = (RNG.integers(-128, 128, shape, np.int8) for shape in [(16, 96), (16, 3, 1)])


def nibbles(codes, low=15, shift=4):
    return torch.stack([codes & low, codes >> shift], -1).flatten(1)


def grouped(codes, scales):
    return (codes.unflatten(1, (3, 32)).bfloat16() * scales[..., None]).flatten(1)


def run_torch(folder, function, arguments=0):
    """Compares with PyTorch, and gives the model and the rows of its matmuls."""
    stored = [CODES, SCALES, MINIMUMS, BYTES, ZEROS]
    inputs = [X, *stored[:arguments]]
    in_torch.write(path := folder / "model", function, inputs, stored[arguments:])
    outputs, rows = (model := Model(path)).run("main", *inputs)
    # PyTorch's int8 kernel makes aligned vector loads, and only its own allocator aligns so far.
    wanted = function(*(to_torch(each).clone() for each in (X, *stored)))
    for place, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
        want = want.double().numpy()
        assert np.abs(got.astype(float) - want).max() <= 2**-6 * np.abs(want).max(), place
    return model, [row for row in rows if row.kind == "matmul"]


def apart(x, weights):
    """Each matmul gets rows of its own, so that none merge."""
    return [F.linear(x * (2 + n), each) for n, each in enumerate(weights)]


def test_near_misses_of_a_layout_are_packed_anew(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        crossed = torch.stack([codes & 15, codes.flip(0).contiguous() >> 4], -1).flatten(1)
        wrapping = (signed.unflatten(1, (3, 32)) - zeros).flatten(1)
        unpacked = [nibbles(codes, low=7), nibbles(codes, shift=3), crossed, wrapping]
        unpacked += [nibbles(codes) - 8, nibbles(codes.to(torch.int8))]
        return apart(x, [grouped(each, scales) for each in unpacked])

    model, rows = run_torch(tmp_path, function)
    assert [code_bytes(model, row) // 768 for row in rows] == [1, 2, 1, 2, 2, 2]


def test_codes_that_are_packed_anew_take_only_the_bits_that_they_need(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        def halves(low, high):
            return torch.cat([low, high], 1)

        q, words = halves(codes & 15, codes >> 4).to(torch.int8), signed.int() * 40503
        narrow = [halves(codes % 16, codes // 16), torch.where(q > 7, q - 16, q), words % 16]
        wide = [halves(codes % 17, codes // 16), torch.where(signed > 7, q - 16, q), words.fmod(16)]
        return apart(x, [grouped(each, scales) for each in narrow + wide])

    model, rows = run_torch(tmp_path, function)
    assert [code_bytes(model, row) for row in rows] == [768] * 3 + [1536] * 3


@pytest.mark.slow
def test_other_schemes_are_widened_and_say_so(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        codes = nibbles(codes)
        by_16 = scales.repeat(1, 2)[..., None]
        return apart(
            x,
            [
                (codes.unflatten(1, (6, 16)).bfloat16() * by_16).flatten(1),
                codes.bfloat16() * scales.repeat(1, 32),
                grouped(codes, scales).tanh(),
                minimums[:, 0][codes.long()],
                grouped(signed.short() * 3, scales),
            ],
        )

    _, rows = run_torch(tmp_path, function)
    assert [row.placement for row in rows] == ["npu"] * 5
    assert all("are widened, and read as 3,072" in row.reason for row in rows)


@pytest.mark.slow
def test_other_arithmetic_on_the_codes(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        q, scales, minimums = nibbles(codes).view(16, 3, 32), scales[..., None], minimums[..., None]
        weights = [
            (q.bfloat16() - 8) * scales + minimums,
            minimums - q * scales,
            (7 - q.int()).bfloat16() / scales * 0.5,
            torch.where(q > 7, q.to(torch.int8) - 16, q.to(torch.int8)) * scales,
            (q.view(48, 32) * scales.view(48, 1)),
        ]
        return apart(x, [each.reshape(16, 96) for each in weights])

    model, rows = run_torch(tmp_path, function)
    assert [code_bytes(model, row) for row in rows] == [768] * 5


def test_scales_of_groups_may_follow_the_product(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        codes = nibbles(codes).view(16, 3, 32).bfloat16()
        first, second, third = (
            torch.einsum("mgk,ngk->mng", (x * n).view(-1, 3, 32), codes) for n in (2, 3, 4)
        )
        by_row = x[:, None, :3]
        return (first * scales).sum(-1), (second * by_row).sum(-1), (third * scales).sum(1)

    model, rows = run_torch(tmp_path, function)
    assert sorted(code_bytes(model, row) or 0 for row in rows) == [0, 0, 768]


@pytest.mark.slow
def test_layers_with_one_input_merge_if_their_formats_agree(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        weights = [grouped(nibbles(codes), each) for each in (scales, minimums)]
        weights += [grouped(nibbles(codes[:8]), scales[8:]), signed * scales[:, :1]]
        return [F.linear(x, each) for each in weights]

    model, rows = run_torch(tmp_path, function)
    assert sorted(code_bytes(model, row) for row in rows) == [1536, 1920]


@pytest.mark.slow
def test_the_quantised_ops_of_pytorch(tmp_path):
    import_module("torch.ao.quantization.fx._decomposed")
    ops, kind = torch.ops.quantized_decomposed, (-128, 127, torch.int8)

    def function(x, codes, scales, minimums, signed, zeros):
        by_output, narrow = (scales[:, 0].float(), zeros[:, 0, 0].long()), {"out_dtype": x.dtype}
        weights = [
            ops.dequantize_per_tensor(signed, 0.1, 3, *kind, **narrow),
            ops.dequantize_per_channel(signed, *by_output, 0, *kind, **narrow),
            ops.dequantize_per_channel_group(
                signed, scales.float(), zeros[..., 0], *kind, 32, x.dtype
            ),
        ]
        packed = torch._weight_int8pack_mm(x, signed, scales[:, 0].contiguous())
        return *apart(x, weights), packed, ops.quantize_per_tensor(x, 0.25, 3, *kind)

    model, rows = run_torch(tmp_path, function)
    assert [code_bytes(model, row) for row in rows] == [1536] * 4


@pytest.mark.slow
def test_weights_may_be_arguments(tmp_path):
    def function(x, codes, scales, minimums, signed, zeros):
        return [in_torch.linear(LAYER, x, codes, scales, minimums)]

    model, rows = run_torch(tmp_path, function, arguments=3)
    assert [code_bytes(model, row) for row in rows] == [768]


@pytest.mark.slow
def test_the_rows_may_be_dynamic_and_f16(tmp_path):
    layer = in_onnx.expressible(Layer(m=6, k=80, variant=1))
    x = layer.numbers[0].astype("f2").reshape(2, 3, -1)
    node = in_onnx.matmul_nbits(layer, Fed(x, (0, 1)))
    model = Model(saved(tmp_path, [node], [x])[0], precision="fast")
    (got,), rows = model.run("main", x)
    layer.check(got)
    assert [code_bytes(model, row) for row in rows if row.kind == "matmul"] == [800]
