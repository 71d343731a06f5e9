"""Measure what `amdaie-generate --weights` costs a model, in PyTorch with f32 activations.

python -m tools.quantization_loss HuggingFaceTB/SmolLM2-135M-Instruct LICENSE
"""

import argparse
import copy
from pathlib import Path

import torch

from amdaie_flow.generation.loading import load
from amdaie_flow.generation.quantizing import quantize
from amdaie_flow.options import WEIGHTS

_TOKENS = 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    options = parser.parse_args()
    model, tokenizer = load(options.model)
    words = " ".join(options.text.read_text(encoding="utf-8").split())
    tokens = torch.tensor(tokenizer(words)["input_ids"][:_TOKENS])

    print("| Weights | Perplexity | Same greedy token as bf16 |\n| --- | --- | --- |")
    choices = {}
    for weights in WEIGHTS:
        variant = copy.deepcopy(model)
        if weights != "bf16":
            quantize(variant, weights)
        logits = variant.float()(tokens[None], use_cache=False).logits[0]
        perplexity = torch.nn.functional.cross_entropy(logits[:-1], tokens[1:]).exp()
        choices[weights] = logits.argmax(-1)
        agreement = (choices[weights] == choices["bf16"]).float().mean()
        print(f"| `{weights}` | {perplexity:.2f} | {agreement:.1%} |")


if __name__ == "__main__":
    main()
