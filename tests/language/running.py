"""Runs a kernel through the passes and the runtime, without the time that a host module takes."""

import numpy as np

from amdaie_flow import backend
from amdaie_flow.runtime.emulated import EmulatedDevice, Emulation
from amdaie_passes import pipeline, text
from amdaie_passes.dialects.hal import ExecutableTargetAttr, executable_target
from tests.runtime.direct import DirectKernel

_TOLERANCES = {"bfloat16": 2**-7, "float32": 2e-5}
"""They are shares of the largest result. Integers must be equal."""


def compiled(kernel, inputs, target, cores=(2, 2), plan=None, **control):
    definition = kernel.definition(inputs, control).planned_for([each.shape for each in inputs])
    module = text.parse(definition.text)
    overrides = {} if plan is None else {"plan": plan}
    settings = executable_target(target, num_rows=cores[0], num_cols=cores[1], **overrides)
    module.attributes[ExecutableTargetAttr.name] = settings
    pipeline.run(module)
    return definition, backend.build(module)


def run(definition, executable, inputs, seed=1):
    """The seed fills the memories with noise, and delays agents at random."""
    results = [np.zeros(*each) for each in definition.results([x.shape for x in inputs])]
    device = EmulatedDevice(executable.target, Emulation(seed))
    DirectKernel(executable, [*inputs, *results]).run(device)
    return results


def assert_close(results, expected, tolerance=0):
    results, expected = (x if isinstance(x, list | tuple) else [x] for x in (results, expected))
    for got, want in zip(results, expected, strict=True):
        share = max(tolerance, _TOLERANCES[got.dtype.name]) if got.dtype.kind != "i" else 0
        got, want = got.astype(np.float64), want.astype(np.float64)
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=0, atol=share * np.abs(want).max(initial=0))
