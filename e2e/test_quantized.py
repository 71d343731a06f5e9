"""Quantised layers go from a model's graph to the emulator, and DDR sees only packed weights."""

from functools import partial

import pytest

import amdaie_flow
from tests.frontend.quantized import in_mlir, in_torch
from tests.frontend.quantized.schemes import Layer

LAYERS = [
    Layer(offset="minimum", m=1, n=250, k=480, variant=1),
    Layer(is_signed=True, packing="i4", is_transposed=True, group=128, m=5, n=70, k=264, variant=1),
    Layer(bits=8, packing="none", group="output", is_after=True, m=40, n=22, k=264),
]


@pytest.mark.parametrize("target", [pytest.param("npu1", marks=pytest.mark.slow), "npu2"])
def test_packed_weights_reach_the_cores(tmp_path, target):
    in_mlir.write_layers(in_mlir.stablehlo, path := tmp_path / "model.mlir", LAYERS)
    program = amdaie_flow.compile(path, target=target, array="1x1")
    result = program.run("main", [layer.numbers[0] for layer in LAYERS])
    for layer, got in zip(LAYERS, result.outputs, strict=True):
        layer.check(got)
    first = result.report["dispatches"][0]
    assert first["placement"] == "npu" and first["ddr_bytes"] < LAYERS[0].n * LAYERS[0].k


@pytest.mark.slow
def test_weights_that_are_arguments_may_change(tmp_path):
    layers = [Layer(offset="zero_point", variant=variant) for variant in (2, 62)]
    inputs = [[layer.numbers[0], *layer.stored] for layer in layers]
    in_torch.write(path := tmp_path / "model", partial(in_torch.linear, layers[0]), inputs[0], [])
    program = amdaie_flow.compile(path, target="npu1", array="1x1")
    for layer, arguments in zip(layers, inputs, strict=True):
        layer.check(program.run("main", arguments).outputs[0])
