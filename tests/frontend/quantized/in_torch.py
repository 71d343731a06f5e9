"""Writes quantised layers as PyTorch models do."""

import torch
from torch.nn import functional as F

from amdaie_flow.pytorch.decompositions import decompositions
from amdaie_flow.pytorch.graphs import respelled
from amdaie_flow.pytorch.importing import Function, import_functions
from amdaie_flow.pytorch.tensors import to_torch

PACKINGS = ("low", "high", "low", "high", "none", "halves", "i32")


def unpacked(layer, stored):
    """The packed axis is the last."""
    if layer.packing == "i32":
        shifts = torch.arange(0, 32, layer.bits, dtype=torch.int32)
        return (stored[..., None] >> shifts & 2**layer.bits - 1).flatten(-2)
    if layer.is_signed:
        low = (stored << 4) >> 4 if layer.variant % 2 else (stored & 15 ^ 8) - 8
        fields = [low, stored >> 4]
    else:
        fields = [stored % 16, stored // 16] if layer.variant % 2 else [stored & 15, stored >> 4]
    if layer.packing == "halves":
        return torch.cat([each.unflatten(-1, (-1, 16)) for each in fields], -1).flatten(-2)
    first, second = fields[:: -1 if layer.packing == "high" else 1]
    if layer.variant % 3:
        return torch.stack([first, second], -1).flatten(-2)
    codes = stored.new_zeros(len(stored), 2 * stored.shape[1])
    codes[:, ::2], codes[:, 1::2] = first, second
    return codes


def linear(layer, x, codes, scales, offsets):
    if layer.packing != "none":
        codes = unpacked(layer, codes.movedim(layer.packed_axis, 1)).movedim(1, layer.packed_axis)
    axis, shape = layer.k_axis, codes.shape
    if isinstance(layer.group, int) and layer.k % layer.group:
        repeated = (each.repeat_interleave(layer.group, axis) for each in (scales, offsets))
        scales, offsets = (each.narrow(axis, 0, layer.k) for each in repeated)
    elif isinstance(layer.group, int):
        codes = codes.unflatten(axis, (-1, layer.group))
        scales, offsets = scales.unsqueeze(axis + 1), offsets.unsqueeze(axis + 1)
    wide = torch.float32 if layer.variant % 5 == 0 else x.dtype
    if layer.offset == "zero_point":
        between = torch.int32 if layer.variant % 4 else wide
        codes = codes.to(between) - offsets.to(between)
    weights = codes.to(wide) if layer.is_after else codes.to(wide) * scales
    weights = (weights + offsets if layer.offset == "minimum" else weights).to(x.dtype).view(shape)
    y = x @ weights if layer.is_transposed else F.linear(x, weights)
    return y * scales.flatten() if layer.is_after else y


def write(path, function, inputs, constants):
    """`function` takes the inputs and then the constants, which the module holds."""
    module = type("Model", (torch.nn.Module,), {"forward": lambda _, *xs: function(*xs)})()
    tensors = tuple(to_torch(each.copy()) for each in (*inputs, *constants))
    program = torch.export.export(module, tensors).run_decompositions(decompositions())
    loads = {place: f"w{place}" for place in range(len(inputs), len(tensors))}
    main = Function(respelled(program.graph_module), loads)
    known = {name: tensors[place] for place, name in loads.items()}
    path.write_bytes(import_functions("model", {"main": main}, known).content)


def write_layers(path, layers):
    def function(*tensors):
        xs, stored = tensors[: len(layers)], iter(tensors[len(layers) :])
        return [linear(*each) for each in zip(layers, xs, stored, stored, stored, strict=True)]

    inputs = [layer.numbers[0] for layer in layers]
    write(path, function, inputs, [each for layer in layers for each in layer.stored])
