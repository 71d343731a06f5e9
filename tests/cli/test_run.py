import json
from pathlib import Path

import numpy as np
import pytest

from amdaie_flow.runtime.host import _HalCall
from amdaie_flow.runtime.runner import Runner
from tests.runtime.models import draw, product

EMULATED = "--device=emulator"
ONES = ("--input=1x8xi8=1", "--input=8x32xi8=2")
CHECK = ("model.mlir", "--target=npu2", "--array=1x1", "--check", EMULATED)


def test_results_are_printed_and_the_device_is_named(amdaie):
    status, out, err = amdaie("run", "model.vmfb", *ONES, EMULATED)
    assert status == 0
    assert out == f"EXEC @main\nresult[0]: hal.buffer_view\n1x32xi32=[{' '.join(['16'] * 32)}]\n"
    assert err.startswith("Ran on the emulator") and "modelled cycles" in err
    assert err.splitlines()[1].startswith("Kernels take")


def test_files_in_and_out(amdaie):
    a, b = draw((9, 21), (21, 32))
    np.save("a.npy", np.asfortranarray(a))
    np.save("b.npy", b)
    flags = ("--output=@y.npy", "--report=r.json", "--trace=t.json", "--seed=2")
    assert amdaie("run", "model.vmfb", "--input=@a.npy", "--input=@b.npy", *flags).status == 0
    np.testing.assert_array_equal(np.load("y.npy"), product(a, b), strict=True)
    assert json.loads(Path("r.json").read_text())["dispatches"][0]["macs"] == 9 * 21 * 32
    assert any(each["ph"] == "X" for each in json.loads(Path("t.json").read_text())["traceEvents"])


def test_check_passes(amdaie):
    status, out, _ = amdaie("run", *CHECK, "--function=chain", "--hardware-floats")
    assert status == 0
    assert out.startswith("result[0]: matches the CPU")


def test_check_notices_a_wrong_result(amdaie, monkeypatch):
    next_output, finish = _HalCall.next_output, Runner.run
    outputs = []

    def kept(call, size):
        outputs.append(next_output(call, size))
        return outputs[-1]

    def slip(*arguments):
        finish(*arguments)
        outputs.pop()[0] ^= 1

    monkeypatch.setattr(_HalCall, "next_output", kept)
    monkeypatch.setattr(Runner, "run", slip)
    status, out, err = amdaie("run", *CHECK)
    assert status == 1
    assert "MISMATCH: 1 of" in out and "differ from the CPU's" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.vmfb",), "cannot read missing.vmfb"),
        (("model.vmfb",), "takes 2 arguments, but got 0"),
        (("model.vmfb", ONES[0], "--input=8x32xf32"), "argument 1 of @main must be ?x32xi8"),
        (("model.vmfb", *ONES, "--function=f"), "no function @f"),
        (("model.vmfb", *ONES, "--output=y.npy"), "write @FILE"),
        (("model.vmfb", *ONES, "--output=-", "--output=-"), "2 --output"),
        (("model.vmfb", *ONES, "--output=@model.vmfb"), "also uses it"),
        (("model.vmfb", *ONES, "--trace=x.json", "--report=./x.json"), "also uses it"),
        (("model.vmfb", *ONES, "--output=@x.json", "--report=x.json"), "also uses it"),
        (("model.vmfb", "--input=@a.npy", ONES[1], "--output=@a.npy"), "also uses it"),
        (("model.vmfb", "--input=1x8xi8=@a.bin", ONES[1], "--output=+a.bin"), "also uses it"),
        (("model.vmfb", *ONES, "--parameters=w=model.mlir", "--trace=model.mlir"), "also uses it"),
        (("model.vmfb", *ONES, "--trace=t.json", "--device=npu"), "comes from the emulator"),
        (("model.vmfb", "--check"), "needs the source"),
        (("model.vmfb", *ONES, "--precision=fast"), "already compiled"),
        (("model.mlir", *ONES), "--target"),
    ],
)
def test_a_failed_run_says_why(amdaie, arguments, message):
    status, out, err = amdaie("run", *arguments)
    assert (status, out) == (1, "")
    assert message in err and len(err.splitlines()) == 1
