"""Modelled speed of attention: against the record, causal against full, and decoding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from e2e.attentions import Attention, mean_error
from tools.benchmark import table
from tools.benchmark.roofline import Point
from tools.benchmark.running import MACHINES, Run, compiled, machine_timing

_RECORD_TERA_OPS = 3.62
"""A fused design on npu2, from the abstract of arXiv 2609.21264."""
_ERRORS = {"exact": 0.01, "fast": 0.04}
_CHECKED_QUERIES = 64
_RECORD_SETTING = "npu2", "npu2", "fast"
_SETTINGS = (*((*each, "exact") for each in MACHINES), _RECORD_SETTING)
"""Each is a target, a machine and a precision."""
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
    columns = ("T (ideal)", "Record, T", "Against it")
    table.heading("Attention: 2 heads, length 4096, width 64", "Machine", *columns)
    run = _measure(Attention(4096, 4096, h=2), *_RECORD_SETTING)
    ratio = f"{run.derated_tera_ops / _RECORD_TERA_OPS:.2f}"
    table.row(" ".join(_RECORD_SETTING[1:]), run.rates, _RECORD_TERA_OPS, ratio)
    yield Point("attention", "length 4096", run)


def _causal_against_full() -> Iterator[Point]:
    columns = ("Full, T (ideal)", "Time, causal against full")
    table.heading("Causal attention: 2 heads, length 2048, width 64", "Machine", *columns)
    for setting in _SETTINGS:
        full, causal = (_measure(Attention(2048, 2048, h=2, after=a), *setting) for a in (None, 0))
        ratio = f"{causal.derated_cycles / full.derated_cycles:.2f}"
        table.row(" ".join(setting[1:]), full.rates, ratio)
        yield Point("attention", "length 2048", full)


def _decoding() -> Iterator[Point]:
    columns = (f"{name}: µs, share of DDR's peak" for name in _DECODES)
    table.heading("Decode attention: one query, 32 heads on 8", "Machine", *columns)
    for setting in _SETTINGS:
        cells = []
        for name, attention in _DECODES.items():
            run = _measure(attention, *setting)
            cache_bytes = 2 * 2 * attention.h * attention.j * attention.d  # K and V in bf16.
            cells.append(f"{run.derated_seconds * 1e6:.0f}, {run.ddr_share(cache_bytes)}")
            yield Point("attention", name, run)
        table.row(" ".join(setting[1:]), *cells)


def _measure(attention: Attention, target: str, machine: str, precision: str) -> Run:
    q, k, v = attention.inputs()
    result = np.zeros_like(q)
    macs = 2 * q.size * attention.j
    module = compiled(attention.kernel(), target, precision=precision)
    run = module.execute([q, k, v, result], macs, machine_timing(target, machine))

    last = np.s_[..., -_CHECKED_QUERIES:, :]
    expected = replace(attention, i=q[last].shape[-2], from_end=True).reference([q[last], k, v])
    if not mean_error(result[last], expected) < _ERRORS[precision]:
        raise AssertionError(f"{attention} gave a wrong result")
    return run
