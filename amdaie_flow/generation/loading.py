"""Loads a model through `transformers`, which is never allowed to run code that comes with it."""

from pathlib import Path
from typing import Any

import torch
import transformers

from amdaie_flow.frontend.diagnostics import shorten
from amdaie_passes.errors import Error


def load(name: str | Path) -> tuple[Any, Any]:
    """Gives the causal language model in bf16, and its tokenizer."""
    try:
        config, _ = transformers.PreTrainedConfig.get_config_dict(name)
    except (OSError, ValueError) as error:
        raise _unknown(name, shorten(str(error))) from error
    if not config:
        raise _unknown(name, "it has no config.json")
    kind = config.get("model_type")
    if kind not in transformers.models.auto.modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        advice = (
            "its own code is never run here, so choose a model that transformers knows"
            if "auto_map" in config
            else "choose one such as Llama, Qwen or GPT-2, or upgrade transformers"
        )
        raise Error(f"{name} is a {kind!r}, not a causal language model of transformers; {advice}")
    try:
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # Each file format and each library has its own.
        raise Error(f"transformers cannot load {name}: {shorten(str(error))}") from error
    if missing := sorted(report["missing_keys"]):
        raise Error(
            f"{name} lacks {len(missing)} of a language model's weights, such as {missing[0]}"
        )
    return model.eval().requires_grad_(False), tokenizer


def _unknown(name: str | Path, cause: str) -> Error:
    return Error(
        f"cannot find the model {name}; give a Hugging Face name, such as "
        f"HuggingFaceTB/SmolLM2-135M-Instruct, or a folder that save_pretrained wrote ({cause})"
    )
