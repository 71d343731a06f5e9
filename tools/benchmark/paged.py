"""Prefill from a quantised cache, against the same attention over a contiguous bf16 one."""

from dataclasses import replace

import numpy as np

from amdaie_flow import ops
from amdaie_flow.runtime.signature import DTYPES
from e2e.attentions import Attention, mean_error
from e2e.prefills import Prefill
from tools.benchmark import table
from tools.benchmark.running import Compiled, Run, machine_timing

_CHUNK, _PREFIX, _WIDTH, _KEY_HEADS, _GROUP = 32, 4096, 256, 2, 2
_PREFILL = Prefill((_CHUNK,), (_PREFIX,), _KEY_HEADS * _GROUP, _KEY_HEADS, _WIDTH)
_CACHE_BYTES = 2 * _PREFIX * _KEY_HEADS * _WIDTH * DTYPES["bf16"].itemsize
_SETTINGS = (("npu1", "exact"), ("npu2", "fast"))
_ERRORS = {"exact": 0.01, "fast": 0.04}


def report() -> None:
    title = "Paged prefill: prefix 4096, chunk 32, width 256, 4 heads on 2, pages of 16"
    traffic = ("DDR bytes", "Of those, the cache", "Against a bf16 cache")
    table.heading(title, "Target", "Cache", *traffic, "µs (ideal)")
    for target, precision in _SETTINGS:
        dense = _dense(target, precision)
        setting = f"{target} {precision}"
        table.row(
            setting, "bf16", f"{dense.ddr_bytes:,}", f"{_CACHE_BYTES:,}", "", dense.microseconds
        )
        for bits in (4, 3):
            case = replace(_PREFILL, bits=(bits, bits), blocks=(_WIDTH // 64, 1))
            run = _paged(case, target, precision)
            cache = (
                run.ddr_bytes - _paged(replace(case, prefixes=(0,)), target, precision).ddr_bytes
            )
            share = f"{cache / _CACHE_BYTES:.2f}"
            table.row(
                setting, f"{bits} bits", f"{run.ddr_bytes:,}", f"{cache:,}", share, run.microseconds
            )


def _paged(case: Prefill, target: str, precision: str) -> Run:
    arguments, expected = case.draw()
    result = ops.paged_prefill(**arguments, target=target, precision=precision, device="emulator")
    if not mean_error(result.outputs[0], expected) < _ERRORS[precision]:
        raise AssertionError(f"{case} gave a wrong result")
    (row,) = result.report["dispatches"]
    counts = (row[key] for key in ("macs", "cycles", "derated_cycles", "ddr_bytes"))
    return Run(target, machine_timing(target, result.report["machine"]), *counts)


def _dense(target: str, precision: str) -> Run:
    attention = Attention(_CHUNK, _PREFIX + _CHUNK, _WIDTH, h=_KEY_HEADS, g=_GROUP, after=_PREFIX)
    inputs = attention.inputs()
    result = np.zeros_like(inputs[0])
    macs = 2 * result.size * attention.j
    run = Compiled(attention.kernel(), target, precision=precision).execute([*inputs, result], macs)
    if not mean_error(result, attention.reference(inputs)) < _ERRORS[precision]:
        raise AssertionError(f"{attention} gave a wrong result")
    return run
