"""The IR that AMD's lowering emits gives what its MLIR means."""

import re

import numpy as np
import pytest

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core import Core, RequestKind
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named
from tests.emulator.core.calls import BF16, TARGETS, call, random_integers
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

FOLDER = SHARED / "vendor-vectors" / "intrinsics"
ISAS = pytest.mark.parametrize("isa", TARGETS)


def run_example(isa, name, make_operands, **options):
    """`make_operands` takes the lanes of the first operand."""
    text = (FOLDER / isa / f"{name}.ll").read_text()
    result, callee, parameters = re.search(r"define (.*) @(\w+)\((.*)\)", text).groups()
    types = re.findall(r"(<.*?>|\w+) %", parameters)
    operands = make_operands(int(re.search(r"\d+", types[0])[0]))
    return operands, call(isa, callee, types, [result], operands, text, **options)


def floats(*dtypes):
    rng = np.random.default_rng(0)
    return lambda lanes: [rng.normal(0, 2, lanes).astype(dtype) for dtype in dtypes]


def integers(*dtypes):
    rng = np.random.default_rng(0)
    return lambda lanes: [random_integers(rng, dtype, lanes) for dtype in dtypes]


def product_f32(a, b):
    return a.astype("f4") * b.astype("f4")


@ISAS
@pytest.mark.parametrize(
    ("name", "operands", "meaning"),
    [
        ("add_f32", floats("f4", "f4"), np.add),
        ("sub_f32", floats("f4", "f4"), np.subtract),
        ("bf16_to_f32", floats(BF16), lambda x: x.astype("f4")),
        ("f32_to_bf16", floats("f4"), lambda x: x.astype(BF16)),
        ("f32_to_bf16_x32", floats("f4"), lambda x: x.astype(BF16)),
        ("i16_to_i32", integers("i2"), lambda x: x.astype("i4")),
        ("i32_to_i8", integers("i4"), lambda x: x.astype("i1")),
        ("max_bf16", floats(BF16, BF16), np.maximum),
        ("max_i32", integers("i4", "i4"), np.maximum),
        ("mul_bf16", floats(BF16, BF16), lambda a, b: product_f32(a, b).astype(BF16)),
        ("reduce_max_bf16", floats(BF16), lambda x: x.max(keepdims=True)),
    ],
)
def test_exact_examples(isa, name, operands, meaning):
    operands, result = run_example(isa, name, operands, rounding=12)
    assert result.tobytes() == meaning(*operands).tobytes()


@pytest.mark.parametrize(
    ("isa", "name", "operands", "meaning", "tolerance"),
    [
        ("aie2", "reduce_add_f32", floats("f4"), np.sum, 1e-5),
        ("aie2p", "reduce_add_f32", floats("f4"), np.sum, 1e-5),
        ("aie2", "mul_f32", floats("f4", "f4"), np.multiply, 2**-21),
        ("aie2p", "mul_bf16_x32", floats(BF16, BF16), np.multiply, 2**-8),
        ("aie2p", "recip_f32", floats("f4"), np.reciprocal, 2**-23),
        # 6.15% from exp2, and more from rounding its argument to bf16.
        ("aie2p", "exp_bf16", floats(BF16), np.exp, 0.09),
    ],
)
def test_inexact_examples(isa, name, operands, meaning, tolerance):
    operands, result = run_example(isa, name, operands, rounding=12)
    expected = meaning(*(operand.astype("f8") for operand in operands))
    np.testing.assert_allclose(result.astype("f8"), expected, rtol=tolerance)


def test_tanh():
    (x,), result = run_example("aie2p", "tanh_bf16", floats(BF16))
    # The instruction errs by up to 8.5% on silicon.
    np.testing.assert_allclose(result.astype("f8"), np.tanh(x.astype("f8")), rtol=0.085)


@pytest.mark.parametrize(
    ("isa", "name", "a_type", "b_type", "sum_type"),
    [
        # The types are those of the vendor's sign bits, not of its MLIR.
        ("aie2", "matmul_i8_4x8x8", "u1", "i1", "i4"),
        ("aie2", "matmul_u8_4x8x8", "u1", "i1", "i4"),
        ("aie2", "matmul_i16_4x2x8", "u2", "i2", "i4"),
        ("aie2", "matmul_i16_4x4x4_acc64", "u2", "i2", "i8"),
        ("aie2p", "matmul_i8_8x8x8", "i1", "i1", "i4"),
        ("aie2p", "matmul_u8_8x8x8", "i1", "i1", "i4"),
        ("aie2p", "matmul_i16_8x2x8", "u2", "u2", "i4"),
    ],
)
def test_integer_matmuls(isa, name, a_type, b_type, sum_type):
    m, k, n = map(int, re.search(r"(\d)x(\d)x(\d)", name).groups())
    rng = np.random.default_rng(1)
    a, b = random_integers(rng, a_type, (m, k)), random_integers(rng, b_type, (k, n))
    c = random_integers(rng, sum_type, (m, n))
    _, result = run_example(isa, name, lambda _: [a, b, c])
    np.testing.assert_array_equal(result.reshape(m, n), c + a.astype(sum_type) @ b.astype(sum_type))


@pytest.mark.parametrize("hardware_floats", [False, True])
@pytest.mark.parametrize(
    ("isa", "shape"),
    [("aie2", "4x8x4"), *(("aie2p", shape) for shape in ("4x8x4", "8x8x4", "4x8x8", "8x8x8"))],
)
def test_bf16_matmuls(isa, shape, hardware_floats):
    m, k, n = map(int, shape.split("x"))
    rng = np.random.default_rng(2)
    # Small integers, which even bfp16 holds exactly.
    a, b, c = (rng.integers(-60, 60, size).astype("f4") for size in ((m, k), (k, n), (m, n)))
    operands = [a.astype(BF16), b.astype(BF16), c]
    name = f"matmul_bf16_{shape}"
    _, result = run_example(isa, name, lambda _: operands, hardware_floats=hardware_floats)
    np.testing.assert_array_equal(result.reshape(m, n), c + a @ b)


def test_a_vendor_routine_is_missing():
    with pytest.raises(Error, match="@getExpBf16 is not defined"):
        run_example("aie2", "exp_bf16", floats(BF16))


@ISAS
def test_locks_cascade_and_neighbours(isa):
    ir = (FOLDER / isa / "core.ll").read_text().replace("@core_1_3", "@main")
    memories = {Tile(1, row): np.zeros(1 << 16, np.uint8) for row in (2, 3)}
    values = np.linspace(-3, 3, 16, dtype="f4")
    memories[Tile(1, 2)][4096:4160] = values.view(np.uint8)
    program = CoreProgram(ir, {"bs": 0x41000, "bo": 0x71000}, 1024)
    core = Core(target_named(TARGETS[isa]), Tile(1, 3), program, memories)

    acquired = [core.resume()[2:4] for _ in range(4)]
    assert acquired == [(1, -1), (18, -2), (35, 3), (52, -1)]
    assert core.resume().kind is RequestKind.CASCADE_GET
    assert core.resume(bytes(range(64))).data == bytes(range(64))
    assert core.resume()[2:4] == (52, 2)
    assert core.resume().kind is RequestKind.FINISHED
    rounded = memories[Tile(1, 3)][4096:4128].view(BF16).astype("f4")
    assert np.all((rounded <= values) & (values - rounded < 2**-6))  # Downward.
