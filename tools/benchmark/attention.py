"""Modelled speed of attention: against the record, causal against full, and decoding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from e2e.attentions import Attention, mean_error
from tools.benchmark import table
from tools.benchmark.roofline import Point
from tools.benchmark.running import Compiled, Run

_RECORD_TERA_OPS = 3.62
"""A fused design on npu2, from the abstract of arXiv 2609.21264."""
_ERRORS = {"exact": 0.01, "fast": 0.04}
_CHECKED_QUERIES = 64
_SETTINGS = (("npu1", "exact"), ("npu2", "exact"), ("npu2", "fast"))
_DECODES = {
    "4096 keys, width 64 (Llama-3.2-1B)": Attention(1, 4096, 64, h=8, g=4),
    "4096 keys, width 128": Attention(1, 4096, 128, h=8, g=4),
    "512 keys, width 64": Attention(1, 512, 64, h=8, g=4),
}


def report() -> Iterator[Point]:
    yield from _against_record()
    yield from _causal_against_full()
    yield from _decoding()


def _against_record() -> Iterator[Point]:
    columns = ("T ideal / derated", "Record, T", "Ideal against it", "Derated against it")
    table.heading("Attention: 2 heads, length 4096, width 64", "Target", *columns)
    run = _measure(Attention(4096, 4096, h=2), "npu2", "fast")
    ideal = table.at_least(run.tera_ops / _RECORD_TERA_OPS, 2)
    derated = f"{run.derated_tera_ops / _RECORD_TERA_OPS:.2f}"
    table.row("npu2 fast", run.rates, _RECORD_TERA_OPS, ideal, derated)
    yield Point("attention", "length 4096", run)


def _causal_against_full() -> Iterator[Point]:
    columns = ("Full, T ideal / derated", "Cycles, causal against full", "Derated")
    table.heading("Causal attention: 2 heads, length 2048, width 64", "Target", *columns)
    for setting in _SETTINGS:
        full, causal = (_measure(Attention(2048, 2048, h=2, after=a), *setting) for a in (None, 0))
        ideal = table.at_most(causal.cycles / full.cycles, 0.65)
        derated = f"{causal.derated_cycles / full.derated_cycles:.2f}"
        table.row(" ".join(setting), full.rates, ideal, derated)
        yield Point("attention", "length 2048", full)


def _decoding() -> Iterator[Point]:
    columns = ("µs ideal / derated", "Share of the DDR bound", "Derated")
    table.heading("Decode attention: one query, 32 heads on 8", "Target", "Cache", *columns)
    for setting in _SETTINGS:
        for name, attention in _DECODES.items():
            run = _measure(attention, *setting)
            cache_bytes = 2 * 2 * attention.h * attention.j * attention.d  # K and V in bf16.
            table.row(" ".join(setting), name, *run.against_ddr(cache_bytes))
            yield Point("attention", name, run)


def _measure(attention: Attention, target: str, precision: str) -> Run:
    q, k, v = attention.inputs()
    result = np.zeros_like(q)
    macs = 2 * q.size * attention.j
    run = Compiled(attention.kernel(), target, precision=precision).execute([q, k, v, result], macs)

    last = np.s_[..., -_CHECKED_QUERIES:, :]
    expected = replace(attention, i=q[last].shape[-2], from_end=True).reference([q[last], k, v])
    if not mean_error(result[last], expected) < _ERRORS[precision]:
        raise AssertionError(f"{attention} gave a wrong result")
    return run
