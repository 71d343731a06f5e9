"""Slices that start, or whose rows start, anywhere in a word."""

import numpy as np
import pytest

from e2e.harness import npu_rows
from e2e.products import matmul

M, K, N = 16, 32, 32


def sliced(name, element, width, offset):
    """A function that multiplies columns `offset` to `offset + K` of its first argument."""
    sums = "f32" if element == "bf16" else "i32"
    x, a, b = (f"tensor<{r}x{c}x{element}>" for r, c in [(M, width), (M, K), (K, N)])
    y = f"tensor<{M}x{N}x{sums}>"
    return f"""
    func.func @{name}(%x: {x}, %b: {b}, %where: tensor<i32>) -> {y} {{
      %word = tensor.extract %where[] : tensor<i32>
      %at_run_time = arith.index_cast %word : i32 to index
      %a = tensor.extract_slice %x[0, {offset}] [{M}, {K}] [1, 1] : {x} to {a}
      %zero = arith.constant dense<{"0.0" if sums == "f32" else 0}> : {y}
      %y = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zero : {y}) -> {y}
      return %y : {y}
    }}"""


def staged_bytes(bench, program, name, element, width, offset):
    x, _ = matmul(M, width, N, element).inputs()
    product = matmul(M, K, N, element)
    _, b = product.inputs()
    result = bench.run(program, [x, b, np.array(offset, np.int32)], name, seeds=[])
    product.check([x[:, offset : offset + K], b], result.outputs)
    (row,) = npu_rows(result.report)
    return row["staged_bytes"]


@pytest.mark.parametrize(("element", "per_word"), [("bf16", 2), ("i8", 4)])
def test_every_residue_of_offset_and_stride(bench, element, per_word):
    residues = [(64 + w, 4 + o) for w in range(per_word) for o in range(per_word)]
    text = "".join(sliced(f"w{w}o{o}", element, w, o) for w, o in residues)
    program = bench.compile(text, array="1x1")
    for width, offset in residues:
        staged = staged_bytes(bench, program, f"w{width}o{offset}", element, width, offset)
        assert (staged == 0) == (width % per_word == offset % per_word == 0)


@pytest.mark.parametrize(("element", "per_word"), [("bf16", 2), ("i8", 4)])
def test_every_residue_of_a_run_time_offset(bench, element, per_word):
    program = bench.compile(sliced("main", element, 64, "%at_run_time"), array="1x1")
    for offset in range(2 * per_word + 1):
        staged = staged_bytes(bench, program, "main", element, 64, offset)
        assert (staged == 0) == (offset % per_word == 0)
