"""A small model for the tests of the runtime and the commands, with inputs and references."""

from functools import cache
from pathlib import Path

import numpy as np

import amdaie_flow
from amdaie_flow.runtime.program import vmfb_of

MODEL = Path(__file__).parent / "modules" / "model.mlir"


@cache
def compiled_model():
    return vmfb_of(amdaie_flow.compile(MODEL, target="npu1", array="1x1"))


def draw(*shapes, dtype=np.int8):
    rng = np.random.default_rng(0)
    return [rng.integers(-100, 100, shape).astype(dtype) for shape in shapes]


def product(a, b):
    return a.astype(np.int32) @ b.astype(np.int32)
