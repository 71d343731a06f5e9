"""Replaces a model's linear layers by ones that hold their weights in 8 or 4 bits."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_GROUP = 32


class Int8Linear(nn.Module):  # type: ignore[misc]
    """Each output has one scale."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        scale = _scale(weight.abs().amax(1, keepdim=True) / 127)
        self.register_buffer("codes", (weight / scale).round().clamp(-127, 127).to(torch.int8))
        self.register_buffer("scale", scale)
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.codes.to(x.dtype) * self.scale, self.bias)


class Int4Linear(nn.Module):  # type: ignore[misc]
    """Each group along K has a scale and a minimum. A byte holds two codes, the low one first."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        groups = weight.unflatten(1, (-1, _GROUP))
        low, high = groups.aminmax(dim=-1, keepdim=True)
        scale = _scale((high - low) / 15)
        codes = ((groups - low) / scale).round().clamp(0, 15).to(torch.uint8)
        self.register_buffer("codes", codes[..., ::2] | codes[..., 1::2] << 4)
        self.register_buffer("scale", scale)
        self.register_buffer("minimum", low.bfloat16())
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        codes = torch.stack([self.codes & 15, self.codes >> 4], -1).flatten(-2)
        weight = codes.to(x.dtype) * self.scale + self.minimum
        return nn.functional.linear(x, weight.flatten(1), self.bias)


def quantize(model: nn.Module, weights: str) -> None:
    """The head stays at 8 bits, since its errors decide tokens directly. Embeddings stay bf16."""
    head = model.get_output_embeddings()
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            # A subclass may compute more than a linear layer does.
            if type(layer) in (nn.Linear, Conv1D):
                weight = (layer.weight.T if isinstance(layer, Conv1D) else layer.weight).float()
                is_int4 = weights == "int4" and layer is not head and weight.shape[1] % _GROUP == 0
                kind = Int4Linear if is_int4 else Int8Linear
                setattr(parent, name, kind(weight.contiguous(), layer.bias))


def _scale(step: Tensor) -> Tensor:
    return step.clamp(min=torch.finfo(torch.bfloat16).tiny).bfloat16()
