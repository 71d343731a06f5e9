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
