"""Prefill and decode from a quantised cache, against the same over a contiguous bf16 one."""

from dataclasses import replace

import numpy as np

from amdaie_flow import ops
from e2e.attentions import Attention, mean_error
from e2e.prefills import Prefill
from tools.benchmark import table
from tools.benchmark.running import Compiled, Run, machine_timing

_USUAL = (("npu1", "exact"), ("npu2", "fast"))
_EXACT = (("npu1", "exact"), ("npu2", "exact"))
_CASES = (
    ("Prefill, wide heads", Prefill((32,), (4096,), 4, 2, 256), _USUAL),
    ("Decode, wide heads", Prefill((1,), (8192,), 4, 2, 256), _USUAL),
    # One of its heads has scores so large that bfp16 misses the check.
    ("Decode, many heads", Prefill((1,), (8192,), 16, 8, 128), _EXACT),
)
_ERRORS = {"exact": 0.01, "fast": 0.04}


def report() -> None:
    columns = ("Cache", "DDR bytes", "µs (ideal)", "Against bf16")
    table.heading("Paged attention, in pages of 16", "Case", "Target", *columns)
    rows = [(name, case, *each) for name, case, settings in _CASES for each in settings]
    for name, case, target, precision in rows:
        runs = {"bf16": _dense(case, target, precision)}
        for bits in (4, 3) if case.chunks != (1,) else (4,):
            packed = replace(case, bits=(bits, bits), blocks=(case.width // 64, 1))
            runs[f"{bits} bits"] = _paged(packed, target, precision)
        for cache, run in runs.items():
            ratio = run.derated_cycles / runs["bf16"].derated_cycles
            figures = f"{run.ddr_bytes:,}", run.microseconds, f"{ratio:.2f}"
            table.row(name, f"{target} {precision}", cache, *figures)


def _paged(case: Prefill, target: str, precision: str) -> Run:
    arguments, expected = case.draw()
    result = ops.paged_prefill(**arguments, target=target, precision=precision, device="emulator")
    if not mean_error(result.outputs[0], expected) < _ERRORS[precision]:
        raise AssertionError(f"{case} gave a wrong result")
    (row,) = result.report["dispatches"]
    counts = (row[key] for key in ("macs", "cycles", "derated_cycles", "ddr_bytes"))
    return Run(target, machine_timing(target, result.report["machine"]), *counts)


def _dense(case: Prefill, target: str, precision: str) -> Run:
    (chunk,), (prefix,), group = case.chunks, case.prefixes, case.query_heads // case.key_heads
    attention = Attention(
        chunk, prefix + chunk, case.width, h=case.key_heads, g=group, after=prefix
    )
    inputs = attention.inputs()
    result = np.zeros_like(inputs[0])
    macs = 2 * result.size * attention.j
    run = Compiled(attention.kernel(), target, precision=precision).execute([*inputs, result], macs)
    if not mean_error(result, attention.reference(inputs)) < _ERRORS[precision]:
        raise AssertionError(f"{attention} gave a wrong result")
    return run
