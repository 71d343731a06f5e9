"""Prefill and decode from a quantised cache, against the same over a contiguous bf16 one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from amdaie_flow import DeviceBuffer, ops
from e2e.attentions import Attention, mean_error
from e2e.prefills import CACHE, Prefill
from tools.benchmark import table
from tools.benchmark.running import Compiled, Run, machine_timing

_USUAL = (("npu1", "exact"), ("npu2", "fast"))
_EXACT = (("npu1", "exact"), ("npu2", "exact"))
_CASES = (
    ("Prefill, wide heads", Prefill((32,), (4096,), 4, 2, 256), _USUAL),
    ("Decode, wide heads", Prefill((1,), (8192,), 4, 2, 256), _USUAL),
    # Some of these heads have scores so large that bfp16 misses the check.
    ("Decode, many heads", Prefill((1,), (8192,), 16, 8, 128), _EXACT),
    ("Decode, narrow heads", Prefill((1,), (8192,), 32, 8, 64), _EXACT),
)
_Placer = Callable[..., Sequence[DeviceBuffer]]
_CACHES: dict[str, tuple[int, _Placer]] = {
    "4 bits, interleaved": (4, ops.paged_cache),
    "4 bits, four arrays": (4, DeviceBuffer.together),
    "3 bits, interleaved": (3, ops.paged_cache),
}
_ERRORS = {"exact": 0.01, "fast": 0.04}


def report() -> None:
    columns = ("Cache", "DDR bytes", "µs (ideal)", "Against bf16")
    table.heading("Paged attention, in pages of 16", "Case", "Target", *columns)
    rows = [(name, case, *each) for name, case, settings in _CASES for each in settings]
    for name, case, target, precision in rows:
        runs = {"bf16": _dense(case, target, precision)}
        for cache, (bits, on_device) in _CACHES.items():
            if bits == 4 or case.chunks != (1,):
                packed = replace(case, bits=(bits, bits), blocks=(case.width // 64, 1))
                runs[cache] = _paged(packed, on_device, target, precision)
        for cache, run in runs.items():
            ratio = run.derated_cycles / runs["bf16"].derated_cycles
            figures = f"{run.ddr_bytes:,}", run.microseconds, f"{ratio:.2f}"
            table.row(name, f"{target} {precision}", cache, *figures)


def _paged(case: Prefill, on_device: _Placer, target: str, precision: str) -> Run:
    arguments, expected = case.draw()
    arguments |= dict(zip(CACHE, on_device(*map(arguments.get, CACHE)), strict=True))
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
