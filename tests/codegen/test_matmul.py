import re

import ml_dtypes
import numpy as np
import pytest

from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_passes.target import target_named
from amdaie_passes.target.matmul_costs import kernel_cycles
from tests.codegen.matmuls import LAYOUTS, Matmul
from tests.codegen.one_core import TARGETS, compile_device, memref, run_body
from tests.emulator.core.harness import TILE, run_core
from tests.shared import SHARED, needs_shared

KINDS = [(target, kind) for target in TARGETS for kind in target_named(target).mac_shapes]


def _check(matmul, *, clear=False):
    a, b, c = matmul.random_operands()
    if clear and matmul.operand == "bf16":
        c[...] = np.nan
    result, run = matmul.run(a, b, c, clear=clear)
    if matmul.operand != "bf16":
        a, b = (
            each.view(f"u{each.itemsize}") if extension == "extui" else each
            for each, extension in zip((a, b), matmul.extensions, strict=True)
        )
        expected = a.astype(np.int64) @ b.astype(np.int64) + (0 if clear else c)
        np.testing.assert_array_equal(result, expected.astype(result.dtype))
        return run
    if matmul.kind == "bfp16":
        a, b = _to_block_float(a), _to_block_float(b.T).T
    a, b = a.astype(float), b.astype(float)
    start = 0 if clear else c.astype(float)
    expected = a @ b + start
    bound = (abs(a) @ abs(b) + abs(start)) * 2.0**-21
    if matmul.result == "bf16":
        bound += abs(expected) * 2.0**-8  # One rounding to nearest, and no more.
    np.testing.assert_array_less(abs(result.astype(float) - expected), bound)
    return run


def _to_block_float(matrix):
    runs = matrix.astype(float).reshape(-1, 8)
    unit = 2.0 ** (np.floor(np.log2(abs(runs).max(axis=1, keepdims=True))) - 6)
    unit *= np.where(np.round(runs / unit).max(axis=1, keepdims=True) >= 128, 2, 1)
    return (np.round(runs / unit) * unit).reshape(matrix.shape)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("target", "kind"), KINDS)
def test_every_type_in_every_layout(target, kind, layout):
    _check(Matmul(target, kind, (24, 16, 16), layout), clear=layout.startswith("transposed"))


@pytest.mark.parametrize("clear", [False, True])
@pytest.mark.parametrize(
    "matmul",
    [
        Matmul("npu1", "bf16", (76, 24, 28)),
        Matmul("npu1", "bf16", (8, 8 * 67, 16)),
        Matmul("npu1", "i8", (4, 8, 8)),
        Matmul("npu1", "i32", (20, 74, 24)),
        Matmul("npu2", "i8", (56, 8 * 47, 24)),
        Matmul("npu2", "bf16", (40, 24, 40), "transposed_b", stack=3072),
        Matmul("npu2", "bf16", (64, 24, 32), "transposed_a", stack=5120),
    ],
    ids=lambda matmul: f"{matmul.target}-{matmul.kind}-{matmul.shape}",
)
def test_sizes_that_no_group_divides(matmul, clear):
    _check(matmul, clear=clear)


@pytest.mark.parametrize("extensions", [("extui", "extsi"), ("extsi", "extui"), ("extui", "extui")])
@pytest.mark.parametrize("kind", ["i8", "i16"])
@pytest.mark.parametrize("target", TARGETS)
def test_unsigned_operands(target, kind, extensions):
    _check(Matmul(target, kind, (8, 8, 16), extensions=extensions))


@pytest.mark.parametrize(
    ("kind", "result", "depth"),
    [("bf16", "bf16", 16), ("bf16", "bf16", 256), ("i8", "i8", 16), ("i8", "i16", 16)],
)
@pytest.mark.parametrize("target", TARGETS)
def test_narrow_sums_round_once_or_wrap(target, kind, result, depth):
    matmul = Matmul(target, kind, (16, depth, 16), "row_major_blocks", result)
    _check(matmul, clear=depth > 16)


@pytest.mark.parametrize("result", ["f32", "bf16"])
def test_amd_blocks_of_four_rows_on_npu2(result):
    block = (4, 8, 8)
    _check(
        Matmul("npu2", "bf16", (32, 16, 32), "row_major_blocks", result, block=block, stack=3328)
    )


@pytest.mark.parametrize(
    ("target", "kind", "shape", "layout"),
    [
        ("npu1", "bf16", (128, 32, 64), "plain"),
        ("npu1", "bf16", (96, 32, 96), "transposed_b"),
        ("npu1", "bf16", (64, 64, 64), "both_transposed"),
        ("npu1", "i8", (96, 64, 96), "transposed_b"),
        ("npu1", "i16", (64, 64, 64), "plain"),
        ("npu1", "i32", (64, 32, 64), "plain"),
        ("npu2", "bf16", (128, 32, 64), "transposed_b"),
        ("npu2", "bfp16", (64, 64, 64), "transposed_b"),
        ("npu2", "i8", (96, 64, 96), "transposed_b"),
        ("npu2", "i16", (64, 64, 64), "plain"),
        ("npu2", "i32", (64, 32, 64), "plain"),
    ],
)
def test_typical_tiles_reach_the_rate_that_the_planner_assumes(target, kind, shape, layout):
    costs = kernel_cycles(target_named(target), kind)
    matmul = Matmul(target, kind, shape, layout, stack=costs.stack_bytes)
    assert _check(matmul).derated_cycles <= 1.15 * costs.on(*shape)


def test_clearing_stores_no_zeros():
    matmul = Matmul("npu1", "bf16", (4, 8, 4))
    _check(matmul, clear=True)
    assert matmul.program.ir.count("store ") == 1


@pytest.mark.parametrize("target", TARGETS)
def test_a_batch_behind_a_subview_with_two_outer_axes_of_k(target):
    mac = target_named(target).mac_shapes["bf16"]
    rng = np.random.default_rng(0)
    a = rng.integers(-4, 5, (3, 2, 2, 3, mac.m, mac.k)).astype(ml_dtypes.bfloat16)
    b = rng.integers(-4, 5, (3, 2, 2, mac.k, mac.n)).astype(ml_dtypes.bfloat16)
    c = np.full((2, 2, mac.m, mac.n), np.nan, np.float32)
    strides = [stride // a.itemsize for stride in a.strides[1:]]
    part = f"{memref(a[0])[:-1]}, strided<{strides}, offset: ?>>"
    maps = ", ".join(
        f"affine_map<(B, N, J, K, m, n, k) -> ({dims})>"
        for dims in ("B, J, K, m, k", "K, J, N, k, n", "B, N, m, n")
    )
    kinds = ", ".join(f'"{"reduction" if d in "JKk" else "parallel"}"' for d in "BNJKmnk")
    body = f"""
        %word = memref.load %which[] : memref<i32>
        %i = arith.index_cast %word : i32 to index
        %part = memref.subview %a[%i, 0, 0, 0, 0, 0] {[1, *a.shape[1:]]} [1, 1, 1, 1, 1, 1]
            : {memref(a)} to {part}
        %zero = arith.constant 0.0 : f32
        linalg.fill ins(%zero : f32) outs(%c : {memref(c)})
        linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            ins(%part, %b : {part}, {memref(b)}) outs(%c : {memref(c)}) {{
        ^bb0(%x: bf16, %y: bf16, %sum: f32):
          %wide_x = arith.extf %x : bf16 to f32
          %wide_y = arith.extf %y : bf16 to f32
          %product = arith.mulf %wide_y, %wide_x : f32
          %total = arith.addf %product, %sum : f32
          linalg.yield %total : f32
        }}"""
    run_body(target, body, {"a": a, "b": b, "c": c, "which": np.array(2, np.int32)})
    expected = np.einsum("BJKmk,KJNkn->BNmn", a[2].astype(float), b.astype(float))
    np.testing.assert_array_equal(c, expected)


def _amd_kernels(match):
    """Bodies for the two functions that AMD's design declares."""
    name, types = match[1], match[2].split(", ")
    if name.startswith("zero"):
        return f"""func.func private @{name}(%c: {types[0]}) {{
            %zero = arith.constant 0 : i32
            linalg.fill ins(%zero : i32) outs(%c : {types[0]})
            func.return
        }}"""
    blocked = [type.replace("64x64", "8x8x8x8") for type in types]
    casts = "".join(
        f"%{x}4 = memref.reinterpret_cast %{x} to offset: [0], sizes: [8, 8, 8, 8], "
        f"strides: [512, 64, 8, 1] : {flat} to {blocks}\n"
        for x, flat, blocks in zip("abc", types, blocked, strict=True)
    )
    inner = Matmul("npu2", "i8", (64, 64, 64), "row_major_blocks").function(*blocked)
    return f"""{inner}
        func.func private @{name}(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) {{
            {casts}
            %no = arith.constant false
            func.call @matmul(%a4, %b4, %c4, %no) : ({", ".join(blocked)}, i1) -> ()
            func.return
        }}"""


@needs_shared
def test_a_core_of_amds_whole_array_design():
    design = (SHARED / "vendor-vectors/matmul/npu2_i8_i32_512/physical.mlir").read_text()
    programs = compile_device(re.sub(r"func.func private @(\w+)\((.*)\) .*", _amd_kernels, design))
    assert len(programs) == 32
    (ir,) = {program.ir for program in programs.values()}
    assert unlisted_ops(ir) == []

    matmul = Matmul("npu2", "i8", (64, 64, 64), "row_major_blocks")
    a, b, c = matmul.random_operands()
    # In order of use: C, then the first buffers of A and B, then the second ones.
    blocks = [each.reshape(8, 8, 8, 8).swapaxes(1, 2).copy() for each in (c, a, b, a, b)]
    buffers = {f"buffer{index}": each for index, each in enumerate(blocks)}
    run_core("npu2", programs[TILE], buffers, max_requests=1 + 8 * 4 + 1)
    expected = 8 * (a.astype(np.int32) @ b.astype(np.int32))
    np.testing.assert_array_equal(blocks[0].swapaxes(1, 2).reshape(64, 64), expected)
