"""Makes prefill and decode, over one KV cache, from a model's own code."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from transformers.cache_utils import Cache, StaticLayer

from amdaie_flow.frontend.diagnostics import shorten
from amdaie_passes.errors import Error

_CHUNK = 128
_CHECKED_TOKENS = 6


def chunk_length(context: int) -> int:
    """Prefill takes this many tokens at a time."""
    return min(_CHUNK, context)


def export_steps(model: Any, context: int) -> dict[str, ExportedProgram]:
    """Both take `(tokens, position)`. `prefill` only fills the cache, and `decode` gives logits."""
    try:
        with torch.no_grad():
            cache = _Buffers(model, context)
            _check_against_model(_Step(model, cache, gives_logits=True), context)
            return {
                name: torch.export.export(
                    _Step(model, cache, gives_logits=name == "decode"),
                    (torch.zeros(1, length, dtype=torch.int64), torch.tensor(0)),
                )
                for name, length in (("prefill", chunk_length(context)), ("decode", 1))
            }
    except Exception as error:  # The model's own code runs here.
        raise Error(
            f"{type(model).__name__} cannot be exported with a KV cache of fixed size "
            f'({shorten(str(error))}); torch.compile(model, backend="amdaie") may still run it'
        ) from error


class _Buffers(nn.Module):  # type: ignore[misc]
    """Holds the cache, in the shapes that the model asks for when it first writes to it."""

    def __init__(self, model: Any, context: int) -> None:
        super().__init__()
        self._context = context
        count = model.config.get_text_config().num_hidden_layers
        layers = [StaticLayer(context) for _ in range(count)]
        _logits(model, torch.zeros(1, 1, dtype=torch.int64), Cache(layers))
        if not all(layer.is_initialized for layer in layers):
            raise ValueError("some of its layers keep no keys and values")
        for number, layer in enumerate(layers):
            self.register_buffer(f"keys{number}", torch.zeros_like(layer.keys))
            self.register_buffer(f"values{number}", torch.zeros_like(layer.values))

    def at(self, position: Tensor) -> Cache:
        """The model makes its own masks from this, sliding windows included."""
        buffers, layers = list(self.buffers()), []
        for keys, values in zip(buffers[::2], buffers[1::2], strict=True):
            layers.append(layer := StaticLayer(self._context))
            layer.keys, layer.values, layer.device = keys, values, keys.device
            layer.cumulative_length, layer.is_initialized = position.clone(), True
        return Cache(layers)


class _Step(nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, cache: _Buffers, *, gives_logits: bool) -> None:
        super().__init__()
        self.model, self.cache, self._gives_logits = model, cache, gives_logits

    def forward(self, tokens: Tensor, position: Tensor) -> Tensor | tuple[()]:
        logits = _logits(self.model, tokens, self.cache.at(position))
        return logits if self._gives_logits else ()


def _logits(model: Any, tokens: Tensor, cache: Cache) -> Tensor:
    # `transformers` is renaming this argument, a family at a time.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    return model(tokens, use_cache=True, **{name: cache}).logits


def _check_against_model(step: _Step, context: int) -> None:
    """A model with state of its own, or one that ignores the position, would go wrong silently."""
    # The first tokens of a vocabulary are special, and rounding can change their logits entirely.
    count, words = min(_CHECKED_TOKENS, context), step.model.config.get_text_config().vocab_size
    tokens = torch.arange(1, count + 1)[None] * words // (count + 1)
    want = step.model(tokens, use_cache=False).logits.float()
    got = torch.cat([step(tokens[:, [at]], torch.tensor(at)) for at in range(count)], 1)
    for buffer in step.cache.buffers():
        buffer.zero_()
    errors = (got - want).abs().mean(-1) / want.abs().mean(-1)
    if not errors[0, 1:].median() <= 0.1:
        raise ValueError("it gives other logits token by token than at once")
