"""The `amdaie-generate` command."""

import os
import sys
from functools import partial
from typing import Annotated

import typer

import amdaie_flow
from amdaie_flow.cli import flags
from amdaie_flow.cli.entry import run_command
from amdaie_flow.options import DEVICES, WEIGHTS


def _generate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A Hugging Face name, or a folder.")
    ],
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="What to answer or continue.")],
    max_new_tokens: Annotated[int, typer.Option(metavar="N", help="Stop after this many.")] = 128,
    context: Annotated[
        int | None,
        typer.Option(metavar="N", help="Tokens that the KV cache holds. [default: up to 1024]"),
    ] = None,
    weights: Annotated[
        str, flags.choice("--weights", WEIGHTS, "Quantise the linear layers as they are loaded.")
    ] = "bf16",
    temperature: Annotated[
        float, typer.Option(metavar="T", help="Sample at this temperature; 0 is greedy.")
    ] = 0.0,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Make sampling repeatable.")] = None,
    chat: Annotated[bool, typer.Option(help="Apply the model's chat template, if any.")] = True,
    device: Annotated[
        str, flags.choice("--device", DEVICES, "'auto' takes the NPU where there is one.")
    ] = "auto",
    target: flags.Target = None,
    precision: flags.Precision = "exact",
    array: flags.Array = None,
    _version: flags.Version = False,
) -> None:
    """Generate text with a language model, on the NPU or its emulator."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    loaded = amdaie_flow.LanguageModel(
        model,
        target=target,
        context=context,
        weights=weights,
        precision=precision,
        array=array,
        device=device,
    )
    made = loaded.generate(
        prompt,
        max_new_tokens=max_new_tokens,
        temperature=temperature,
        seed=seed,
        chat=chat,
        on_text=partial(print, end="", flush=True),
    )
    print(flush=True)
    if made.stopped_at_context:
        print("The context is full; raise --context to go on.", file=sys.stderr)
    rates = (("prefill", made.prefill_tokens_per_second), ("decode", made.decode_tokens_per_second))
    speeds = ", ".join(f"{name} {rate:,.1f} tokens/s" for name, rate in rates if rate is not None)
    source = (
        "measured on the NPU"
        if made.device == "npu"
        else "modelled on the emulator, without the host's time"
    )
    print(f"{len(made.tokens)} tokens: {speeds} ({source}).", file=sys.stderr)


def main() -> None:
    run_command("amdaie-generate", _generate)
