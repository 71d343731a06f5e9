import re
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import AffineMapAttr, ModuleOp
from xdsl.ir.affine import AffineExpr, AffineMap

from amdaie_passes.dialects.hal import executable_target, target_config, target_of
from amdaie_passes.errors import Error
from amdaie_passes.text import parse, to_text

SAMPLE = re.sub(
    r"//.*", "", (Path(__file__).parents[2] / "mlir_tests/text/round_trip.mlir").read_text()
)
WORDS = re.findall(r"[\w.]+|\S", SAMPLE)

seeded = settings(derandomize=True, deadline=None, max_examples=200)


def test_every_op_knows_its_line_and_column():
    module = parse("func.func @f() {\n  %a = arith.constant 1 : i32\n  return\n}", "f.mlir")
    assert [str(op.location) for op in module.walk()] == [
        'loc("f.mlir":1:1)',
        'loc("f.mlir":1:1)',
        'loc("f.mlir":2:8)',
        'loc("f.mlir":3:3)',
    ]


def test_byte_order_mark_and_crlf():
    assert to_text(parse("\ufeff" + SAMPLE.replace("\n", "\r\n"))) == to_text(parse(SAMPLE))


def test_deep_nesting_is_an_error():
    with pytest.raises(Error, match="nested too deeply"):
        parse("module {" * 5000 + "}" * 5000)


@seeded
@given(st.integers(0, len(SAMPLE)), st.integers(0, 12), st.sampled_from(["", '"', "é", *WORDS]))
def test_damaged_text_parses_or_is_an_error_with_a_place(start, length, replacement):
    try:
        module = parse(SAMPLE[:start] + replacement + SAMPLE[start + length :], "f.mlir")
    except Error as error:
        assert re.match(r"f\.mlir:\d+:\d+: error: \S", str(error))
    else:
        text = to_text(module)
        assert to_text(parse(text)) == text


expressions = st.recursive(
    st.sampled_from([AffineExpr.dimension(0), AffineExpr.symbol(0)])
    | st.integers(-9, 9).map(AffineExpr.constant),
    lambda inner: (
        st.builds(lambda a, b: a + b, inner, inner)
        | st.builds(lambda a, b: a - b, inner, inner)
        | st.builds(lambda a, b: a * b, inner, st.integers(-3, 3))
        | st.builds(lambda a, b: a // b, inner, st.integers(1, 4))
        | st.builds(lambda a, b: a % b, inner, st.integers(1, 4))
        | st.builds(lambda a, b: a.ceil_div(b), inner, st.integers(1, 4))
    ),
)


@seeded
@given(expressions)
def test_affine_maps_keep_their_values(expression):
    before = AffineMap(1, 1, (expression,))
    text = to_text(ModuleOp([], {"map": AffineMapAttr(before)}))
    module = parse(text)
    for d, s in product(range(-4, 5), repeat=2):
        assert module.attributes["map"].data.eval([d], [s]) == before.eval([d], [s])
    assert to_text(module) == text


def test_the_target_is_found_from_any_op():
    module = parse("module { module { func.func private @f() } }", "f.mlir")
    *_, function = module.walk()
    with pytest.raises(Error, match=r"f\.mlir:1:19: error: .* needs a hal\.executable\.target"):
        target_of(function)
    module.attributes["hal.executable.target"] = executable_target("npu4", num_cols=3)
    assert target_of(function).name == "npu2"
    assert target_config(function)["num_cols"].value.data == 3
    module.attributes["hal.executable.target"] = executable_target("npu9")
    with pytest.raises(Error, match=r"f\.mlir:1:19: error: unknown target 'npu9'"):
        target_of(function)
