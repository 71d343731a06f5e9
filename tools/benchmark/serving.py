"""What all 30 layers of a step of SmolLM2's decode cost the host, as ratios within one run."""

import json
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import torch

from amdaie_flow.generation.steps import export_steps
from amdaie_flow.pytorch import exported, importing
from tools.benchmark import table
from tools.benchmark.host import python, usage_of
from tools.benchmark.networks import SMOLLM2, tokens
from tools.replay.revisions import checked_out

_RELEASE = "172f106"
_CONTEXT = 256
_COMPILE = "from amdaie_flow.cli.compile import main; main()"
_RUN = """
import json, sys, numpy, amdaie_flow
program = amdaie_flow.load(sys.argv[1])
calls = ([numpy.ones((1, 1), numpy.int64), position] for position in range(100, int(sys.argv[2])))
reports = [program.run("main", call, device="emulator").report for call in calls]
with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(json.dumps([1024 * peak, [report["host_seconds"] for report in reports]]))
"""

# Seconds of emulation leave the processor's caches cold, which waiting for an NPU would not.
_RUN_WITHOUT_ARRAY = """
import sys, time, numpy, amdaie_flow
from amdaie_flow.runtime import device, emulated, xrt
class Idle(emulated.EmulatedDevice):
    def submit(self, parts, buffers):
        return device.Outcome(None, len(self._sequencer.runs(parts)), 0)
xrt.XrtDevice = lambda target, configurations: Idle(target, emulated.Emulation(), configurations)
program, times = amdaie_flow.load(sys.argv[1]), []
for position in range(100, 240):
    program.run("main", [numpy.ones((1, 1), numpy.int64), position], device="npu")
    times.append(time.process_time())
print((times[-1] - times[0]) / (len(times) - 1))
"""


def report() -> None:
    table.heading("SmolLM2-135M's decode step on npu2, all 30 layers", "Figure", "Ratio")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name, checked_out(_RELEASE) as release:
        whole, small = Path(name, "whole"), Path(name, "small")
        weights, torch_seconds = _export(whole, SMOLLM2.layers)
        compiling = _compile(whole, {})
        peak, host = json.loads(python(_RUN, whole / "model.vmfb", 104))
        ratio = min(host[1:]) / torch_seconds
        table.row("Host time of a token, against PyTorch's step on one thread", f"{ratio:.3f}")
        warm = float(python(_RUN_WITHOUT_ARRAY, whole / "model.vmfb")) / torch_seconds
        table.row("... with the submissions dropped, on average", f"{warm:.3f}")
        table.row("... of the first token, with loading", f"{host[0] / torch_seconds:.0f}")
        table.row(
            "Peak memory of loading and running, against the weights", f"{peak / weights:.2f}"
        )
        few, _ = _export(small, 1, vocab_size=1024)
        _compile(small, {})
        least, _ = json.loads(python(_RUN, small / "model.vmfb", 102))
        beyond = f"{(peak - least) / (weights - few):.2f}"
        table.row(f"... beyond the {least / 1e6:.0f} MB of one layer and a small head", beyond)
        table.row(
            f"Compile time, against {_RELEASE}", f"{compiling / _compile(whole, release):.2f}"
        )


def _export(folder: Path, layers: int, **sizes: int) -> tuple[int, float]:
    """Gives the bytes of the weights and the cache, and the processor time of PyTorch's step."""
    model = SMOLLM2.build(layers, has_head=True, **sizes)
    module = exported.imported({"main": export_steps(model, _CONTEXT)["decode"]}, "model")
    folder.mkdir()
    (folder / "model.mlirbc").write_bytes(module.source.content)
    (folder / "archive").write_text(*importing.write_archive(module.weights, folder))
    cache = model(tokens(100), use_cache=True).past_key_values
    size = sum(weight.nbytes for weight in model.parameters())
    size += _CONTEXT * sum(each.keys.nbytes + each.values.nbytes for each in cache.layers) // 100
    step = partial(model, tokens(1), past_key_values=cache)
    steps = timeit.repeat(step, timer=time.process_time, number=1, repeat=5)
    return size, min(steps)


def _compile(folder: Path, environment: dict[str, str]) -> float:
    flags = "--target=npu2", f"--parameters={(folder / 'archive').read_text()}"
    line = [sys.executable, "-P", "-c", _COMPILE, folder / "model.mlirbc", *flags]
    return usage_of([*line, "-o", folder / "model.vmfb"], environment).seconds
