"""Integer ops in epilogues give exactly what NumPy gives."""

import numpy as np
import pytest

from tests.codegen.epilogues import SIZE, TOSA_RESCALE, every_pair, run_flat, with_edges
from tests.codegen.one_core import DTYPES, TARGETS

pytestmark = pytest.mark.parametrize("target", TARGETS)


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def count_of(x):
    return x & 8 * x.itemsize - 1


OPS = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": lambda a, b: np.maximum(unsigned(a), unsigned(b)),
    "arith.minui": lambda a, b: np.minimum(unsigned(a), unsigned(b)),
}
SHIFTS = {
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": lambda a, b: unsigned(a) >> unsigned(b),
}
RELATIONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
PREDICATES = {
    "eq": np.equal,
    "ne": np.not_equal,
    **{f"s{name}": holds for name, holds in RELATIONS.items()},
    **{f"u{n}": lambda a, b, f=f: f(unsigned(a), unsigned(b)) for n, f in RELATIONS.items()},
}


def operands(dtype, size=256):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    middle = 1 << info.bits // 2
    edges = [
        0,
        1,
        -1,
        2,
        info.min,
        info.max,
        info.min + 1,
        middle,
        middle - 1,
        middle // 2,
        -middle,
    ]
    return [
        with_edges(side, rng.integers(info.min, info.max, size, dtype, endpoint=True))
        for side in every_pair(edges, dtype)
    ]


def check_each(target, inputs, type, cases, before=""):
    """`cases` maps the text that computes %r, with other names ending in #, to its value."""
    lines = [text.replace("%r", f"%r{n}").replace("#", str(n)) for n, text in enumerate(cases)]
    outcome = run_flat(target, "\n".join([before, *lines]), inputs, *[type] * len(cases))
    for result, (text, expected) in zip(outcome.results, cases.items(), strict=True):
        np.testing.assert_array_equal(result, expected.astype(result.dtype), err_msg=text)


@pytest.mark.parametrize("type", ["i8", "i16", "i32"])
def test_arithmetic_wraps(target, type):
    a, b = operands(DTYPES[type])
    cases = {f"%r = {op} %a, %b : {type}": f(a, b) for op, f in OPS.items()}
    cases |= {f"%r = {op} %a, %c : {type}": f(a, count_of(b)) for op, f in SHIFTS.items()}
    cases[f"%r = math.absi %a : {type}"] = np.abs(a)
    check_each(target, [a, b, count_of(b)], type, cases)


@pytest.mark.parametrize(("type", "value"), [("i8", -3), ("i32", 5), ("i32", -65536), ("i32", 0)])
def test_constants_on_either_side(target, type, value):
    a, _ = operands(DTYPES[type])
    k = np.full_like(a, value)
    cases = {f"%r = {op} %a, %k : {type}": f(a, k) for op, f in OPS.items()}
    cases |= {f"%r = {op} %k, %a : {type}": f(k, a) for op, f in OPS.items()}
    cases |= {f"%r = {op} %k, %k : {type}": f(k, k) for op, f in OPS.items()}
    cases |= {f"%r = {op} %a, %n : {type}": f(a, count_of(k)) for op, f in SHIFTS.items()}
    constants = (
        f"%k = arith.constant {value} : {type}\n%n = arith.constant {count_of(k)[0]} : {type}"
    )
    check_each(target, [a], type, cases, constants)


@pytest.mark.parametrize("type", ["i8", "i32"])
def test_comparisons_see_wrapped_values(target, type):
    a, b = operands(DTYPES[type])
    cases = {
        f"%m# = arith.cmpi {name}, %s, %b : {type}\n%r = arith.extui %m# : i1 to i8": f(a + a, b)
        for name, f in PREDICATES.items()
    }
    check_each(target, [a, b], "i8", cases, f"%s = arith.addi %a, %a : {type}")


def test_casts_and_i1(target):
    a, b = operands(np.int32)
    byte, half, odd, less = a.astype(np.int8), a.astype(np.int16), a & 1 == 1, a < b
    before = """%byte = arith.trunci %a : i32 to i8
    %half = arith.trunci %a : i32 to i16
    %odd = arith.trunci %a : i32 to i1
    %less = arith.cmpi slt, %a, %b : i32
    %true = arith.constant true"""
    cases = {
        "%r = arith.extsi %byte : i8 to i32": byte,
        "%r = arith.extui %byte : i8 to i32": unsigned(byte),
        "%r = arith.extui %half : i16 to i32": unsigned(half),
        "%w = arith.extsi %byte : i8 to i16\n%r = arith.extui %w : i16 to i32": unsigned(
            byte.astype(np.int16)
        ),
        "%r = arith.extsi %less : i1 to i32": -less.astype(int),
        "%r = arith.select %true, %a, %b : i32": a,
    }
    for text, mask in {
        "arith.andi %odd, %less": odd & less,
        "arith.ori %odd, %less": odd | less,
        "arith.xori %odd, %less": odd ^ less,
        "arith.xori %less, %true": ~less,
        "arith.addi %odd, %less": odd ^ less,
        "arith.cmpi slt, %odd, %less": odd & ~less,
        "arith.select %odd, %less, %true": ~odd | less,
    }.items():
        cases[f"%m# = {text} : i1\n%r = arith.select %m#, %a, %b : i32"] = np.where(mask, a, b)
    check_each(target, [a, b], "i32", cases, before)


def test_i64(target):
    x, y = operands(np.int64)
    words = [np.ascontiguousarray(v.view(np.int32)[half::2]) for v in (x, y) for half in (0, 1)]
    before = "%k32 = arith.constant 32 : i64\n%k63 = arith.constant 63 : i64\n"
    for name, low, high in ("xab", "ycd"):
        before += f"""%{name}0 = arith.extui %{low} : i32 to i64
        %{name}1 = arith.extsi %{high} : i32 to i64
        %{name}2 = arith.shli %{name}1, %k32 : i64
        %{name} = arith.ori %{name}0, %{name}2 : i64
        """
    before += "%n = arith.andi %y, %k63 : i64"
    values = {f"%v# = {op} %x, %y : i64": f(x, y) for op, f in OPS.items()}
    values |= {f"%v# = {op} %x, %n : i64": f(x, count_of(y)) for op, f in SHIFTS.items()}
    values["%v# = arith.muli %x1, %y1 : i64"] = (x >> 32) * (y >> 32)
    values["%v# = arith.muli %x0, %y0 : i64"] = (x & 0xFFFFFFFF) * (y & 0xFFFFFFFF)
    values["%v# = math.absi %x : i64"] = np.abs(x)
    for name in ("eq", "slt", "uge"):
        text = f"%m# = arith.cmpi {name}, %x, %y : i64\n%v# = arith.extsi %m# : i1 to i64"
        values[text] = -PREDICATES[name](x, y).astype(np.int64)
    low = "\n%r = arith.trunci %v# : i64 to i32"
    high = "\n%h# = arith.shrui %v#, %k32 : i64\n%r = arith.trunci %h# : i64 to i32"
    check_each(target, words, "i32", {text + low: v for text, v in values.items()}, before)
    check_each(target, words, "i32", {text + high: v >> 32 for text, v in values.items()}, before)


def test_tosa_rescale(target):
    a, b = operands(np.int32, SIZE)
    total = (a + b).astype(np.int64)
    expected = total * 1234567890 + 2**39 + np.where(total >= 0, 2**30, -(2**30)) >> 40
    np.testing.assert_array_equal(
        run_flat(target, TOSA_RESCALE, [a, b], "i32").results[0], expected
    )
