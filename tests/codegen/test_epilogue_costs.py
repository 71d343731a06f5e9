"""Epilogues are short pipelined loops, and the planner's estimates of them are about right."""

import re

import numpy as np
import pytest

from amdaie_passes.target import target_named
from amdaie_passes.target.epilogue_costs import epilogue_cost
from tests.codegen import epilogues
from tests.codegen.one_core import DTYPES, TARGETS
from tools.schedules import explain

SIZE = 1024
FLOATS, INTEGERS = ("f32", "bf16"), ("i32", "i32")

# The body, its input and result types, and the most derated cycles for 16 elements on each target.
CASES = {
    "add": ("%r0 = arith.addi %a, %b : i32", INTEGERS, "i32", (11, 6)),
    "relu": (epilogues.RELU, FLOATS, "bf16", (7, 5)),
    "silu": (epilogues.SILU, FLOATS, "bf16", (53, 44)),
    "erf_gelu": (epilogues.ERF_GELU, FLOATS, "bf16", (39, 33)),
    "tanh_gelu": (epilogues.TANH_GELU, FLOATS, "bf16", (40, 35)),
    "requantise": (epilogues.REQUANTISE, INTEGERS, "i8", (86, 75)),
    "tosa_rescale": (epilogues.TOSA_RESCALE, INTEGERS, "i32", (60, 50)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_size_and_derated_cycles(target, name):
    body, inputs, result, most_cycles = CASES[name]
    arrays = [np.zeros(SIZE, DTYPES[type]) for type in inputs]
    outcome = epilogues.run_flat(target, body, arrays, result, hardware_floats=False)
    size = outcome.sizes.code
    cycles = outcome.cycles / (SIZE / 16)
    if result == "bf16":
        assert not [line for line in explain(outcome.ir) if "not pipelined" in line]
    assert cycles <= most_cycles[TARGETS.index(target)]

    names = re.findall(r"= (\w+\.\w+)", body)
    estimate = epilogue_cost(target_named(target), names, result[0] == "i", result == "bf16")
    assert size <= estimate.program_bytes <= 4 * size
    assert cycles / 3 <= estimate.cycles <= 3 * cycles
