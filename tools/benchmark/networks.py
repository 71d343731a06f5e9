"""Published networks at their own sizes, with random weights. Nothing is downloaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import transformers
from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    family: str
    layers: int
    sizes: Mapping[str, Any]

    def build(self, layers: int, *, has_head: bool, **changes: int) -> Any:
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(
            self.family, num_hidden_layers=layers, **{**self.sizes, **changes}
        )
        if has_head:
            return _frozen(transformers.AutoModelForCausalLM.from_config(config))
        return _frozen(transformers.AutoModel.from_config(config))


def _llama(width: int, inner: int, heads: int, key_heads: int, words: int) -> dict[str, Any]:
    return {
        "hidden_size": width,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "vocab_size": words,
        "tie_word_embeddings": True,
    }


SMOLLM2 = Network("SmolLM2-135M", "llama", 30, _llama(576, 1536, 9, 3, 49152))
LLAMA = Network("Llama-3.2-1B", "llama", 16, _llama(2048, 8192, 32, 8, 128256))
MINILM = Network(
    "MiniLM", "bert", 6, {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12}
)


class Hidden(nn.Module):
    """It gives a model's last hidden states for a whole text."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).last_hidden_state


def perceptron(*widths: int) -> nn.Module:
    torch.manual_seed(0)
    layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.GELU())]
    return _frozen(nn.Sequential(*layers[:-1]))


def tokens(count: int) -> Tensor:
    return torch.randint(1000, (1, count), generator=torch.Generator().manual_seed(count))


def _frozen(model: nn.Module) -> nn.Module:
    return model.to(torch.bfloat16).eval().requires_grad_(False)
