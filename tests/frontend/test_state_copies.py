"""A global that is given another's old value keeps that value."""

import numpy as np

import amdaie_flow

DELAYS = """
!t = tensor<2x2xf32>
util.global private mutable @last = dense<1.0> : !t
util.global private mutable @before = dense<2.0> : !t
util.global private mutable @oldest = dense<3.0> : !t
util.global private mutable @count = 0 : i32
util.global private mutable @counted = -1 : i32
func.func @main(%x: !t) -> (!t, i32) {
  %last = util.global.load @last : !t
  %before = util.global.load @before : !t
  %oldest = util.global.load @oldest : !t
  %empty = tensor.empty() : !t
  %copy = linalg.copy ins(%before : !t) outs(%empty : !t) -> !t
  util.global.store %x, @last : !t
  util.global.store %last, @before : !t
  util.global.store %copy, @oldest : !t
  %count = util.global.load @count : i32
  %counted = util.global.load @counted : i32
  %one = arith.constant 1 : i32
  %next = arith.addi %count, %one : i32
  util.global.store %next, @count : i32
  util.global.store %count, @counted : i32
  return %oldest, %counted : !t, i32
}"""


def test_a_delay_line(tmp_path):
    (path := tmp_path / "model.mlir").write_text(DELAYS)
    program = amdaie_flow.compile(path, target="npu1")
    results = [program(np.full((2, 2), 10 + call, np.float32)) for call in range(5)]
    assert [delayed[0, 0] for delayed, _ in results] == [3, 2, 1, 10, 11]
    assert [count for _, count in results] == [-1, 0, 1, 2, 3]


RESETS = """
!t = tensor<2x2xf32>
util.global private @u = dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
util.global private @v = dense<[[5.0, 6.0], [7.0, 8.0]]> : !t
util.global private mutable @sum = dense<-1.0> : !t
util.global private mutable @rows = dense<-2.0> : !t
util.global private mutable @copy = dense<-3.0> : !t
func.func @main() -> (!t, !t, !t) {
  %u = util.global.load @u : !t
  %v = util.global.load @v : !t
  %sum = util.global.load @sum : !t
  %rows = util.global.load @rows : !t
  %copy = util.global.load @copy : !t
  %new_sum = arith.addf %u, %v : !t
  %new_rows = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} outs(%rows : !t) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %row = arith.index_cast %i : index to i32
    %float = arith.sitofp %row : i32 to f32
    linalg.yield %float : f32
  } -> !t
  %new_copy = linalg.copy ins(%u : !t) outs(%copy : !t) -> !t
  util.global.store %new_sum, @sum : !t
  util.global.store %new_rows, @rows : !t
  util.global.store %new_copy, @copy : !t
  return %sum, %rows, %copy : !t, !t, !t
}"""


def test_a_global_that_is_reset_to_a_constant_expression_has_its_first_value_before(tmp_path):
    (path := tmp_path / "model.mlir").write_text(RESETS)
    program = amdaie_flow.compile(path, target="npu1")
    assert [[each[1, 1] for each in program()] for _ in range(2)] == [[-1, -2, -3], [12, 1, 4]]
