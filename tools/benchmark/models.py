"""Whole models on the array, modelled and derated, with launches and changes of configuration.

A few layers and the head are compiled and emulated. The other layers count as the last of those.
"""

import copy
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from amdaie_flow.generation.quantizing import Int4Linear, quantize
from amdaie_flow.generation.steps import chunk_length, export_steps
from amdaie_flow.options import Options
from amdaie_flow.pytorch import exported
from amdaie_flow.runtime.program import Program
from amdaie_flow.runtime.report import Report
from tools.benchmark import table
from tools.benchmark.networks import LLAMA, MINILM, SMOLLM2, Hidden, Network, perceptron, tokens

_TARGETS = ("npu1", "npu2")
_SETTINGS = (("npu1", "exact"), ("npu2", "exact"), ("npu2", "fast"))
_EMULATED_LAYERS = 2
_MOST_ERROR = {"exact": 0.03, "fast": 0.1}
"""A benchmark of a wrong result is worth nothing. These are mean errors against f32."""


class _Call(NamedTuple):
    seconds: float
    changing_seconds: float
    submissions: int
    changes: int

    @staticmethod
    def of(report: Report, more_layers: int) -> "_Call":
        """One layer reaches from an attention to the next. An only layer ends at the last norm."""
        rows = [row for row in report["dispatches"] if row["placement"] == "npu"]
        attentions = [at for at, row in enumerate(rows) if row["kind"] == "attention"]
        first, second = attentions[-2:] if attentions[1:] else (0, len(rows) - 1)
        layer = [row["configuration"] for row in rows[first : second + 1]]
        changes, names = report["configuration_changes"], {r["name"] for r in rows[first:second]}
        more_changes = more_layers * sum(a != b for a, b in pairwise(layer))
        scale = more_changes / max(1, changes)
        # A submission that starts inside the layers recurs with them.
        splits = sum(split["dispatch"] in names for split in report["splits"])
        submissions = report["submissions"] + round(
            splits * scale if changes else splits * more_layers / len(attentions)
        )
        changing = report["configuration_cycles"] * (1 + scale)
        launching = report["launch_cycles"] * submissions / report["submissions"]
        kernels = sum(row["derated_cycles"] for row in [*rows, *rows[first:second] * more_layers])
        total, clock = kernels + changing + launching, report["clock_hz"]
        return _Call(total / clock, changing / clock, submissions, changes + more_changes)

    @property
    def overheads(self) -> tuple[int, int, str]:
        return self.submissions, self.changes, f"{1000 * self.changing_seconds:.3g}"


def _heading(title: str, figure: str) -> None:
    table.heading(title, "Model", "Target", figure, "Submissions", "Changes", "Their ms")


def of_decode() -> None:
    _heading("Decode in bf16", "Tokens/s")
    for network, context in ((SMOLLM2, 256), (LLAMA, 1024)):
        for target in _TARGETS:
            (call,) = decode(network, [context], target)
            name = f"{network.name}, {context} keys"
            table.row(name, target, f"{1 / call.seconds:.3g}", *call.overheads)


def of_quantised_decode() -> None:
    _heading("Decode with all weights of 4 bits, in groups of 32 with minimums", "Tokens/s")
    contexts = (1024, 8192)
    for target in _TARGETS:
        for context, call in zip(contexts, decode(LLAMA, contexts, target, "int4"), strict=True):
            name = f"{LLAMA.name}, {context} keys"
            table.row(name, target, f"{1 / call.seconds:.3g}", *call.overheads)


def of_prefill() -> None:
    _heading("Prefill", "Tokens/s")
    for network, layers, count, target, precision in (
        (LLAMA, 1, 2048, "npu2", "fast"),
        (LLAMA, 1, 2048, "npu1", "exact"),
        (SMOLLM2, _EMULATED_LAYERS, 128, "npu2", "exact"),
        (SMOLLM2, _EMULATED_LAYERS, 128, "npu1", "exact"),
    ):
        call = text(network, layers, count, target, precision)
        name, rate = f"{network.name}, {count} tokens", f"{count / call.seconds:,.0f}"
        table.row(name, f"{target} {precision}", rate, *call.overheads)


def of_quantised_prefill() -> None:
    title = f"{LLAMA.name}'s prefill of 2048 tokens, with weights of 4 bits in groups of 32"
    table.heading(title, "Target", "bf16, tokens/s", "4 bits, tokens/s", "Time against bf16")
    for target, precision in _SETTINGS:
        plain, packed = (
            text(LLAMA, 1, 2048, target, precision, weights).seconds for weights in ("bf16", "int4")
        )
        rates = (f"{2048 / seconds:,.0f}" for seconds in (plain, packed))
        table.row(f"{target} {precision}", *rates, f"{packed / plain:.2f}")


def of_shared_weights() -> None:
    title = f"Two layers of {LLAMA.name} at 4 bits, with prefill and decode in one module"
    columns = "Target", "MB of the layers' weights", "MB that decode uploads", "MB more for prefill"
    table.heading(title, *columns)
    model, context = LLAMA.build(_EMULATED_LAYERS, has_head=True, vocab_size=1024), 256
    quantize(model, "int4")
    steps = export_steps(model, context)
    stored = sum(each.nbytes for each in model.model.layers.buffers())
    for target, precision in _SETTINGS:
        program = _compiled(steps, target, precision)
        lengths = {"decode": 1, "prefill": chunk_length(context)}
        uploads = [_uploaded_bytes(program, *each) for each in lengths.items()]
        table.row(f"{target} {precision}", *(f"{size / 1e6:.2f}" for size in (stored, *uploads)))


def _uploaded_bytes(program: Program, function: str, count: int) -> int:
    """Only a function's first call copies the weights that the device still lacks."""
    first, second = (
        program.run(function, [tokens(count), 0], device="emulator").report["host_copied_bytes"]
        for _ in range(2)
    )
    return int(first - second)


def of_encoders() -> None:
    _heading("Encoders, emulated whole", "ms")
    for target in _TARGETS:
        call = text(MINILM, MINILM.layers, 128, target, "exact")
        table.row("MiniLM, 128 tokens", target, f"{1000 * call.seconds:.3g}", *call.overheads)
    columns = "Target", "ms", "Submissions", "KB copied", "KB of input and output"
    table.heading("A perceptron of 4 layers and 3 MB on 197 rows, second call", *columns)
    model, x = perceptron(500, 1000, 500, 1000, 10), torch.randn(197, 500).bfloat16()
    for target in _TARGETS:
        program = _compiled({"main": torch.export.export(model, (x,))}, target, "exact")
        program.run("main", [x], device="emulator")
        result = program.run("main", [x], device="emulator")
        _check(result.outputs[0], _in_f32(model)(x.float()), "exact")
        report, exchanged = result.report, x.nbytes + result.outputs[0].nbytes
        milliseconds = 1000 * report["total_derated_cycles"] / report["clock_hz"]
        sizes = (size // 1000 for size in (report["host_copied_bytes"], exchanged))
        table.row(target, f"{milliseconds:.3g}", report["submissions"], *sizes)


def decode(
    network: Network, contexts: Sequence[int], target: str, weights: str = "bf16"
) -> list[_Call]:
    """Time the last position of each context. The first position shows that the result is right."""
    step, want = _decode_step(network, max(contexts), weights)
    program = _compiled({"main": step}, target, "exact")
    _check(program.run("main", [tokens(1), 0], device="emulator").outputs[0], want, "exact")
    runs = (program.run("main", [tokens(1), each - 1], device="emulator") for each in contexts)
    return [_Call.of(run.report, network.layers - _EMULATED_LAYERS) for run in runs]


@cache
def _decode_step(network: Network, context: int, weights: str) -> tuple[Any, torch.Tensor]:
    model = network.build(_EMULATED_LAYERS, has_head=True)
    if weights == "int4":
        # The records on silicon have a head of 4 bits too, which `quantize` would keep at 8.
        model.lm_head = Int4Linear(model.lm_head.weight.float(), None)
        quantize(model, weights)
    return export_steps(model, context)["decode"], _in_f32(model)(tokens(1)).logits


def text(
    network: Network, layers: int, count: int, target: str, precision: str, weights: str = "bf16"
) -> _Call:
    traced, want = _text(network, layers, count, weights)
    program = _compiled({"main": traced}, target, precision)
    result = program.run("main", [tokens(count)], device="emulator")
    _check(result.outputs[0], want, precision)
    return _Call.of(result.report, network.layers - layers)


@cache
def _text(network: Network, layers: int, count: int, weights: str) -> tuple[Any, torch.Tensor]:
    model = Hidden(network.build(layers, has_head=False))
    if weights != "bf16":
        quantize(model.model, weights)
    return exported.program_of(model, (tokens(count),)), _in_f32(model)(tokens(count))


def _compiled(functions: dict[str, Any], target: str, precision: str) -> Program:
    return exported.baked(exported.imported(functions, "model"), Options(target, precision))


def _in_f32(model: torch.nn.Module) -> torch.nn.Module:
    return copy.deepcopy(model).float()


def _check(got: Sequence[float], want: torch.Tensor, precision: str) -> None:
    error = np.abs(np.asarray(got, np.float32) - want.numpy()).mean() / want.abs().mean().item()
    assert error < _MOST_ERROR[precision], f"the result is off by {error:.1%}"
