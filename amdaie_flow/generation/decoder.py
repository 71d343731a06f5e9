"""Stands in for a model under `transformers`' own `generate`, and runs the compiled module."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import torch
from transformers import GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from amdaie_flow.generation.steps import chunk_length
from amdaie_flow.pytorch.tensors import to_torch
from amdaie_flow.runtime.program import Program, Result


@dataclass
class Tally:
    """On the emulator, seconds are the array's alone, and modelled. On an NPU they are measured."""

    tokens: int = 0
    seconds: float = 0.0

    @property
    def tokens_per_second(self) -> float | None:
        return self.tokens / self.seconds if self.seconds else None


class Decoder(PreTrainedModel, GenerationMixin):  # type: ignore[misc]
    """It serves one call of `generate`, which passes it all the tokens so far at each step."""

    _supports_sdpa = True

    def __init__(self, config: Any, program: Program, context: int, device: str) -> None:
        super().__init__(config)
        # `generate` asks the first parameter which device the tokens belong on.
        self._anchor = torch.nn.Parameter(torch.empty(0), requires_grad=False)
        self._program, self._context, self._device_name = program, context, device
        self._cached = 0
        self.prefill, self.decode, self.ran_on = Tally(), Tally(), device

    def forward(self, input_ids: torch.Tensor, attention_mask: object = None, **_: object) -> Any:
        tokens, chunk = input_ids.numpy(), chunk_length(self._context)
        last = tokens.shape[1] - 1
        for done in range(self._cached, last, chunk):
            # What the padding leaves in the cache is masked, and is overwritten before it is read.
            start = min(done, self._context - chunk)
            part = tokens[:, start : start + chunk]
            padded = np.pad(part, ((0, 0), (0, chunk - part.shape[1])))
            self._run("prefill", padded, start, self.prefill, min(chunk, last - done))
        (logits,) = self._run("decode", tokens[:, last:], last, self.decode, 1).outputs
        self._cached = last + 1
        return CausalLMOutput(logits=to_torch(logits))

    def _run(self, function: str, tokens: Any, position: int, tally: Tally, count: int) -> Result:
        start = perf_counter()
        result = self._program.run(function, [tokens, position], device=self._device_name)
        cycles, self.ran_on = result.report["total_derated_cycles"], result.device
        tally.tokens += count
        tally.seconds += (
            perf_counter() - start if cycles is None else cycles / result.report["clock_hz"]
        )
        return result
