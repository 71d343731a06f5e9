"""An edit that makes a kernel something other than a matmul is refused, not ignored."""

import pytest

from amdaie_passes.diagnostics import OpError
from amdaie_passes.kernels.matmul.match import match_matmul
from amdaie_passes.text import parse

KERNEL = """
!tile = memref<8x8xi32>
#matmul = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
            affine_map<(m, n, k) -> (m, n)>]
#each = affine_map<(m, n) -> (m, n)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%a: !tile, %b: !tile, %y: !tile, %spare: !tile, %row: memref<8xi32>,
                    %at: memref<8x8xindex>) {
    %acc = memref.alloc() : !tile
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%acc : !tile)
    linalg.generic {indexing_maps = #matmul,
                    iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : !tile, !tile) outs(%acc : !tile) {
    ^bb0(%x: i32, %w: i32, %s: i32):
      %p = arith.muli %x, %w : i32
      %q = arith.addi %s, %p : i32
      linalg.yield %q : i32
    }
    linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#each, #each]}
        ins(%acc : !tile) outs(%y : !tile) {
    ^bb0(%sum: i32, %old: i32):
      linalg.yield %sum : i32
    }
    return
  }
}
"""


def matched(text):
    return match_matmul(parse(text).body.block.first_op)


@pytest.mark.parametrize(("old", "new"), [("", ""), ("%x, %w :", "%w, %x :"), ("%s, %p", "%p, %s")])
def test_operands_may_come_in_either_order(old, new):
    assert matched(KERNEL.replace(old, new)).depth == (2,)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("constant 0", "constant 1", "fill of zero"),
        ("linalg.fill", "// linalg.fill", "fill of zero"),
        ("(%acc", "(%spare", "sums into a memref.alloc"),
        ("arith.muli", "arith.addi", "multiplies them and adds"),
        ("arith.addi", "arith.maxsi", "multiplies them and adds"),
        ("%x, %w :", "%x, %x :", "multiplies them and adds"),
        ("%s, %p", "%p, %p", "multiplies them and adds"),
        ("yield %q", "yield %p", "multiplies them and adds"),
        ("return", "memref.copy %a, %y : !tile to !tile\nreturn", "memref.copy is part of neither"),
        (
            "%y : !tile) {\n    ^bb0(%sum: i32, %old: i32):\n      linalg.yield %sum : i32",
            "%at : memref<8x8xindex>) { ^bb0(%sum: i32, %old: index):"
            " %cast = arith.index_cast %sum : i32 to index linalg.yield %cast : index",
            "no fixed size",
        ),
        ("yield %sum", "yield %old", "its own constants alone"),
        ("yield %sum", "yield %zero", "its own constants alone"),
        (
            "#each]}\n        ins(%acc : !tile) outs(%y : !tile)",
            "affine_map<(m, n) -> (m)>]} ins(%acc : !tile) outs(%row : memref<8xi32>)",
            "an element for each sum",
        ),
    ],
)
def test_what_would_be_lost_is_refused(old, new, message):
    with pytest.raises(OpError, match=message):
        matched(KERNEL.replace(old, new))
