"""`amdaie_flow.LanguageModel`, which `amdaie-generate` is a command for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from amdaie_flow import extras, module_cache
from amdaie_flow.options import DEVICES, WEIGHTS, Options, check_choice
from amdaie_flow.reporting.progress import progress
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.runtime.program import Program

_DEFAULT_CONTEXT = 1024


@dataclass(frozen=True)
class Generation:
    text: str
    tokens: list[int]
    """These are the new tokens, without the prompt's."""
    stopped_at_context: bool
    device: str
    """The rates are measured on the `npu`, and on the `emulator` modelled for the array alone."""
    prefill_tokens_per_second: float | None
    decode_tokens_per_second: float | None


class LanguageModel:
    """A causal language model, by its Hugging Face name or its folder.

    It is compiled when it first generates, unless the user's cache has it already.
    """

    def __init__(
        self,
        model: str | Path,
        *,
        target: str | None = None,
        context: int | None = None,
        weights: str = "bf16",
        precision: str = "exact",
        array: str | None = None,
        device: str = "auto",
    ) -> None:
        extras.require("generate", "generating text")
        check_choice("weights", weights, WEIGHTS)
        check_choice("device", device, DEVICES)
        self._options = Options(target=target, precision=precision, array=array)
        self._options.required_target()
        self._name, self._weights, self._device = str(model), weights, device
        with progress(f"Loading {model}"):
            from amdaie_flow.generation.loading import load

            self._model, self._tokenizer = load(model)
        self._config, self._defaults = self._model.config, self._model.generation_config
        self._context = self._checked_context(context)
        self._program: Program | None = None

    def generate(
        self,
        prompt: str | Sequence[Mapping[str, str]],
        *,
        max_new_tokens: int = 128,
        temperature: float = 0.0,
        seed: int | None = None,
        chat: bool = True,
        on_text: Callable[[str], object] | None = None,
    ) -> Generation:
        """Continue a prompt, or answer chat messages. `on_text` gets the text as it comes."""
        import torch

        from amdaie_flow.generation.decoder import Decoder
        from amdaie_flow.generation.streaming import Streamer

        if max_new_tokens < 1 or not 0 <= temperature < float("inf"):
            raise Error("max-new-tokens must be 1 or more, and the temperature 0 or more")
        tokens = self._tokens(prompt, chat)
        room = self._context - len(tokens) + 1
        decoder = Decoder(self._config, self._compiled(), self._context, self._device)
        decoder.generation_config = self._defaults
        sampling = {"temperature": float(temperature)} if temperature else {}
        with torch.random.fork_rng(enabled=seed is not None):
            if seed is not None:
                torch.manual_seed(seed)
            (sequence,) = decoder.generate(
                torch.tensor([tokens]),
                attention_mask=torch.ones(1, len(tokens), dtype=torch.int64),
                max_new_tokens=min(max_new_tokens, room),
                do_sample=bool(sampling),
                num_beams=1,
                use_cache=False,
                cache_implementation=None,
                streamer=on_text and Streamer(self._tokenizer, on_text),
                **sampling,
            )
        new = sequence[len(tokens) :].tolist()
        return Generation(
            self._tokenizer.decode(new, skip_special_tokens=True),
            new,
            len(new) == room < max_new_tokens,
            decoder.ran_on,
            decoder.prefill.tokens_per_second,
            decoder.decode.tokens_per_second,
        )

    def _checked_context(self, context: int | None) -> int:
        most = getattr(self._config.get_text_config(), "max_position_embeddings", None)
        if context is None:
            return min(_DEFAULT_CONTEXT, most or _DEFAULT_CONTEXT)
        if not 2 <= context <= (most or context):
            limit = f"from 2 to {most}" if most else "2 or more"
            raise Error(f"the context of {self._name} must be {limit} tokens, not {context}")
        return context

    def _tokens(self, prompt: str | Sequence[Mapping[str, str]], chat: bool) -> list[int]:
        has_template = chat and self._tokenizer.chat_template is not None
        if has_template:
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            encoded = self._tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        elif isinstance(prompt, str):
            encoded = self._tokenizer(prompt)
        else:
            raise Error(f"without a chat template, {self._name} takes text and not messages")
        tokens: list[int] = encoded["input_ids"]
        if not tokens:
            raise Error("the prompt is empty")
        if len(tokens) > self._context:
            raise Error(
                f"the prompt has {len(tokens)} tokens, and the context holds {self._context}; "
                "shorten the prompt or raise --context"
            )
        return tokens

    def _compiled(self) -> Program:
        if self._program is None:
            self._program = module_cache.cached(self._identity(), self._options, self._compile)
            self._model = None  # The module holds the weights from here on.
        return self._program

    def _identity(self) -> Iterator[str]:
        """A second start is quick because this needs no export."""
        import torch
        import transformers

        from amdaie_flow.pytorch.fingerprints import fingerprint

        yield f"{torch.__version__} {transformers.__version__} {self._context} {self._weights}"
        yield self._config.to_json_string()
        for name, weight in self._model.state_dict().items():
            yield f"{name} {fingerprint(weight)}"

    def _compile(self) -> Program:
        from amdaie_flow.generation.quantizing import quantize
        from amdaie_flow.generation.steps import export_steps
        from amdaie_flow.pytorch import exported

        with progress(f"Exporting {self._name}"):
            if self._weights != "bf16":
                quantize(self._model, self._weights)
            module = exported.imported(export_steps(self._model, self._context), self._name)
        with progress(f"Compiling {self._name}, which is done once"):
            return exported.baked(module, self._options)
