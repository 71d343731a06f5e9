"""Epilogues are small pipelined loops, and the planner's estimates of them are about right."""

import re

import numpy as np
import pytest

from amdaie_flow.codegen.program_size import likely_program_bytes
from amdaie_passes.target import target_named
from amdaie_passes.target.epilogue_costs import epilogue_cost
from tests.codegen import epilogues
from tests.codegen.one_core import DTYPES, TARGETS

SIZE = 4096
FLOATS, INTEGERS = ("f32", "bf16"), ("i32", "i32")

# The body, its input and result types, and the most modelled cycles for 16 elements on each target.
CASES = {
    "add": ("%r0 = arith.addi %a, %b : i32", INTEGERS, "i32", (2.5, 1.5)),
    "relu": (epilogues.RELU, FLOATS, "bf16", (2.5, 2)),
    "silu": (epilogues.SILU, FLOATS, "bf16", (28, 12)),
    "erf_gelu": (epilogues.ERF_GELU, FLOATS, "bf16", (33, 16)),
    "tanh_gelu": (epilogues.TANH_GELU, FLOATS, "bf16", (34, 16)),
    "requantise": (epilogues.REQUANTISE, INTEGERS, "i8", (42, 42)),
    "tosa_rescale": (epilogues.TOSA_RESCALE, INTEGERS, "i32", (27, 27)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_size_and_modelled_cycles(target, name):
    body, inputs, result, most_cycles = CASES[name]
    arrays = [np.zeros(SIZE, DTYPES[type]) for type in inputs]
    outcome = epilogues.run_flat(target, body, arrays, result, hardware_floats=False)
    size = likely_program_bytes(outcome.ir) - likely_program_bytes("")
    cycles = outcome.cycles / (SIZE / 16)
    assert outcome.ir.count("br i1") == 1
    assert size <= 2048
    assert cycles <= most_cycles[TARGETS.index(target)]

    names = re.findall(r"= (\w+\.\w+)", body)
    estimate = epilogue_cost(target_named(target), names, result[0] == "i", result == "bf16")
    assert size <= estimate.program_bytes <= 4 * size
    assert cycles / 3 <= estimate.cycles <= 3 * cycles
