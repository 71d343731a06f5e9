"""Tiny language models with random weights, against `transformers` running them in f32."""

import json
import sys

import pytest
import tokenizers
import torch
import transformers

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.cli.generate import main
from amdaie_flow.generation import steps
from amdaie_flow.generation.quantizing import quantize

WORDS = [f"w{number}" for number in range(64)]
SIZES = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
GQA = SIZES | {"intermediate_size": 64, "num_key_value_heads": 1}
FAMILIES = {
    "llama": GQA,
    "gpt2": SIZES,
    "qwen2": GQA | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 0},
    "qwen3": GQA | {"head_dim": 32},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 1},
}
SMALL = {"target": "npu1", "array": "1x1"}


def save(folder, family):
    unset = {f"{name}_token_id": None for name in ("bos", "eos", "pad")}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=64,
        max_position_embeddings=24,
        tie_word_embeddings=False,
        **FAMILIES[family],
        **unset,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for weight in model.parameters():
        if weight.ndim > 1:
            weight.normal_(std=weight.shape[1] ** -0.5)
    model.bfloat16().save_pretrained(folder)
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel(dict(zip(WORDS, range(64), strict=True)), "w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = "w1 {% for each in messages %}{{ each.content }} {% endfor %}w2"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, chat_template=template
    ).save_pretrained(folder)
    return model


def assert_greedy(model, prompt, tokens):
    """Each token is the f32 model's favourite, or within bf16's rounding of it."""
    logits = model.float()(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
    chosen = logits[range(len(tokens)), tokens]
    assert (logits.amax(1) - chosen <= 0.04 * logits.std()).all()


def command(monkeypatch, capfd, *arguments):
    monkeypatch.setattr(sys, "argv", ["amdaie-generate", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit:
        main()
    return exit.value.code, *capfd.readouterr()


@pytest.mark.parametrize(
    ("family", "weights"),
    [
        ("llama", "bf16"),
        *(pytest.param(family, "bf16", marks=pytest.mark.slow) for family in ("qwen2", "qwen3")),
        ("gpt2", "int4"),
        pytest.param("llama", "int8", marks=pytest.mark.slow),
    ],
)
def test_prompts_of_any_length_give_the_models_own_tokens(tmp_path, monkeypatch, family, weights):
    monkeypatch.setattr(steps, "_CHUNK", 8)
    model = save(tmp_path, family)
    if weights != "bf16":
        quantize(model, weights)
    loaded = amdaie_flow.LanguageModel(tmp_path, context=21, weights=weights, **SMALL)
    loaded._tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    for length, count in ((1, 4), (9, 4), (19, 3), (21, 1), (4, 4)):
        prompt = torch.randint(64, (length,)).tolist()
        made = loaded.generate(
            " ".join(WORDS[each] for each in prompt), max_new_tokens=4, chat=False
        )
        assert (len(made.tokens), made.stopped_at_context) == (count, count < 4)
        assert_greedy(model, prompt, made.tokens)
    hot = [loaded.generate("w3", max_new_tokens=6, temperature=5, seed=s).tokens for s in (1, 1, 2)]
    assert hot[0] == hot[1] != hot[2]


def test_the_command_streams_a_chat_and_compiles_once(tmp_path, monkeypatch, capfd):
    model = save(tmp_path, "llama")
    flags = (tmp_path, "--prompt=w7 w8", "--max-new-tokens=3", "--target=npu1", "--array=1x1")
    status, out, err = command(monkeypatch, capfd, *flags)
    assert status == 0 and "tokens/s (modelled on the emulator" in err
    assert_greedy(model, [1, 7, 8, 2], [WORDS.index(word) for word in out.split()])
    assert len(out.split()) == 3
    monkeypatch.delattr(compiler, "build")
    assert command(monkeypatch, capfd, *flags)[:2] == (0, out)


@pytest.mark.parametrize(
    ("family", "flags", "message"),
    [
        ("llama", ["--context=3"], "the prompt has 4 tokens, and the context holds 3"),
        ("llama", ["--context=25"], "from 2 to 24"),
        ("llama", ["--temperature=-1"], "temperature"),
        ("mamba", [], "cannot be exported"),
        (None, [], "cannot find the model"),
    ],
)
def test_a_refusal_is_one_message(tmp_path, monkeypatch, capfd, family, flags, message):
    if family:
        save(tmp_path, family)
    status, out, err = command(
        monkeypatch, capfd, tmp_path, "--prompt=w3 w4", "--target=npu1", *flags
    )
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1] and "Traceback" not in err


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(amdaie_flow.Error, match="its own code is never run"):
        amdaie_flow.LanguageModel(tmp_path, **SMALL)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("weights", "most"), [("int8", 0.02), ("int4", 0.25)])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_quantised_layers_stay_near_the_weights(tmp_path, family, weights, most):
    model, tokens = save(tmp_path, family), torch.arange(8)[None]
    before = model(tokens).logits.float()
    quantize(model, weights)
    assert 0 < (model(tokens).logits - before).abs().mean() / before.abs().mean() < most
