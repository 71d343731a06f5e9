"""Activations are found by their values, and computed in one piece."""

import math

import numpy as np
import pytest

from tests.codegen.epilogues import BF16, run_flat
from tests.codegen.one_core import TARGETS

pytestmark = [pytest.mark.parametrize("target", TARGETS), pytest.mark.filterwarnings("ignore")]

erfc = np.vectorize(math.erfc)
CONSTANTS = {"one": 1.0, "half": 0.5, "root": 0.70710678, "quick": -1.702, "two": 2.0}
GELU = "%u = mulf %x, %root; %e = math.erf %u; %s = addf %e, %one; %h = mulf %x, %half"

# The ops that give %y, its value, and whether it has the form that is computed in one piece.
CASES = {
    "gelu": (f"{GELU}; %y = mulf %h, %s", lambda x: x * erfc(-x / math.sqrt(2)) / 2, True),
    "silu": (
        "%n = negf %x; %e = math.exp %n; %s = addf %one, %e; %y = divf %x, %s",
        lambda x: x / (1 + np.exp(-x)),
        True,
    ),
    "quick_gelu": (
        "%n = mulf %x, %quick; %e = math.exp %n; %s = addf %one, %e; %y = divf %x, %s",
        lambda x: x / (1 + np.exp(-1.702 * x)),
        True,
    ),
    "uneven_gate": (
        "%n = negf %x; %e = math.exp %n; %s = addf %two, %e; %y = divf %x, %s",
        lambda x: x / (2 + np.exp(-x)),
        False,
    ),
    "twice_gelu": (f"{GELU}; %y = mulf %x, %s", lambda x: x * erfc(-x / math.sqrt(2)), False),
}


def body_of(ops, first):
    lines = [f"%{name} = arith.constant {value} : f32" for name, value in CONSTANTS.items()]
    lines.append(first)
    for op in ops.split("; "):
        lines.append(f"{op if 'math.' in op else op.replace('= ', '= arith.')} : f32")
    return "\n".join([*lines, "%r0 = arith.truncf %y : f32 to bf16"])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("argument", ["bf16", "f32"])
def test_each_value_is_within_two_roundings(target, name, argument):
    ops, function, is_one_piece = CASES[name]
    every = np.arange(2**16, dtype=np.uint16).view(BF16)
    x = every[(abs(every) >= 2**-9) & (abs(every) < 2**7)]
    x[:8] = 0, np.nan, np.inf, -np.inf, 1e30, -1e30, 1e-20, -1e-20
    first = "%x = arith.extf %a : bf16 to f32"
    if argument == "f32":
        x = x.astype(np.float32) * np.random.default_rng(0).uniform(1, 1.01, x.size).astype("f")
        first = "%x = math.copysign %a, %a : f32"
    outcome = run_flat(target, body_of(ops, first), [x], "bf16")
    x = x.astype(np.float64)
    # Only the one piece has integer multiplies.
    assert ("acc32.srs" in outcome.ir) == is_one_piece
    least = 2.0**-23 if is_one_piece else 1e-3
    got, want = outcome.results[0].astype(np.float64), function(x)
    is_finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~is_finite], want[~is_finite])
    allowed = (2**-8 + 3e-3) * abs(want) + least * np.minimum(abs(x), 32)
    assert np.all((abs(got - want) <= allowed)[is_finite])
