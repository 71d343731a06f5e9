"""Writes a linear layer with packed weights as a kernel of stage `dispatch`."""

from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16

from tests.codegen.one_core import memref
from tests.codegen.weights import Quantised


@dataclass(frozen=True)
class Linear:
    """Without `is_quantised`, the kernel takes the same weights as bf16."""

    rows: int
    matrix: Quantised
    has_bias: bool = False
    is_quantised: bool = True
    is_constant: bool = True
    name: str = "linear"

    @property
    def macs(self):
        return self.rows * self.matrix.outputs * self.matrix.depth

    def draw(self, seed=2):
        rng, matrix = np.random.default_rng(seed), self.matrix
        x, bias = rng.standard_normal((self.rows, matrix.depth)), rng.normal(size=matrix.outputs)
        weights = matrix.operands if self.is_quantised else [matrix.weights.astype(bfloat16)]
        return [x.astype(bfloat16), *weights, *[bias.astype(np.float32)] * self.has_bias]

    def error(self, result, inputs):
        """Compare some rows with float64. The unit is the size of a typical result."""
        rows = slice(None, None, -(-self.rows // 64))
        want = inputs[0][rows].astype(float) @ self.matrix.weights.T
        want += inputs[-1] if self.has_bias else 0
        typical = np.sqrt((self.matrix.weights**2).sum(axis=1).mean() + self.has_bias)
        return abs(result[rows].astype(float) - want).max() / typical

    def check(self, inputs, outputs, most_error=0.025):
        """Rounding a result of five standard deviations to bf16 can move it by 0.02 of one."""
        assert self.error(outputs[0], inputs) < most_error

    def mlir(self):
        matrix, shape = self.matrix, f"{self.rows}x{self.matrix.outputs}"
        x, *constants = map(memref, self.draw())
        weights = f"memref<{matrix.outputs}x{matrix.depth}xbf16>"
        sums, y = f"memref<{shape}xf32>", f"memref<{shape}xbf16>"
        names = [f"%c{at}" for at in range(len(constants))]
        count = len(constants) - self.has_bias
        mark = " {amdaie.constant}" * self.is_constant
        parameters = (f"{n}: {t}{mark}" for n, t in zip(names, constants, strict=True))
        dequantize = (
            f"%w = amdaie.dequantize ({', '.join(names[:count])}) {matrix.attributes}"
            f" : {', '.join(constants[:count])} -> {weights}"
        )
        bias = [f", {names[-1]}", f", {constants[-1]}", "affine_map<(m, n) -> (n)>,", "%b: f32,"]
        bias = [each * self.has_bias for each in bias]
        return f"""
        func.func @{self.name}(%x: {x}, {", ".join(parameters)}, %y: {y}) {{
          {dequantize * self.is_quantised}
          %sums = memref.alloc() : {sums}
          %zero = arith.constant 0.0 : f32
          linalg.fill ins(%zero : f32) outs(%sums : {sums})
          linalg.generic {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
              affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
              affine_map<(m, n, k) -> (m, n)>]}}
              ins(%x, {"%w" if self.is_quantised else "%c0"} : {x}, {weights})
              outs(%sums : {sums}) {{
          ^bb0(%left: bf16, %right: bf16, %sum: f32):
            %0 = arith.extf %left : bf16 to f32
            %1 = arith.extf %right : bf16 to f32
            %2 = arith.mulf %0, %1 : f32
            %3 = arith.addf %sum, %2 : f32
            linalg.yield %3 : f32
          }}
          linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [
              affine_map<(m, n) -> (m, n)>, {bias[2]} affine_map<(m, n) -> (m, n)>]}}
              ins(%sums{bias[0]} : {sums}{bias[1]}) outs(%y : {y}) {{
          ^bb0(%sum: f32, {bias[3]} %old: bf16):
            {"%biased = arith.addf %sum, %b : f32" * self.has_bias}
            %narrow = arith.truncf {"%biased" if self.has_bias else "%sum"} : f32 to bf16
            linalg.yield %narrow : bf16
          }}
          return
        }}"""
