"""Matmuls feed each other here. Their values are small whole numbers, so results are exact.

Each ends in a division by a row of signs. That leaves NaN in a result's padding, which the next
matmul must not let through.
"""

from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16

_LIMIT = 3


@dataclass(frozen=True)
class Layer:
    width: int
    reads: int = -1
    """It multiplies this one of the input and the earlier results."""
    skips: int = 0
    """It leaves out this many first columns of that."""
    is_constant: bool = True
    is_transposed: bool = True
    adds_input: bool = False
    """It adds what it multiplied, if that is as wide."""


@dataclass(frozen=True)
class Perceptron:
    rows: int
    width: int
    layers: tuple[Layer, ...]
    is_dynamic: bool = False
    returns: tuple[int, ...] = (-1,)
    name: str = "main"

    def _sources(self):
        """Gives each layer, the tensor that it reads, and its first and last column of that."""
        widths = [self.width]
        for layer in self.layers:
            source = layer.reads % len(widths)
            yield layer, source, min(layer.skips, widths[source] - 2), widths[source]
            widths.append(layer.width)

    def weights(self):
        """Gives each layer's matrix, as it is stored, and its signs."""
        rng = np.random.default_rng(0)
        for layer, _, first, last in self._sources():
            matrix = rng.integers(-1, 2, (last - first, layer.width))
            matrix = matrix.T if layer.is_transposed else matrix
            yield matrix.astype(bfloat16, "C"), rng.choice([-1, 1], layer.width).astype(bfloat16)

    def inputs(self, seed=0, rows=None):
        x = np.random.default_rng(seed).integers(-3, 4, (rows or self.rows, self.width))
        pairs = zip(self.layers, self.weights(), strict=True)
        return [x.astype(bfloat16), *(w for layer, (w, _) in pairs if not layer.is_constant)]

    def reference(self, inputs):
        tensors = [inputs[0].astype(float)]
        for (layer, source, first, _), (w, signs) in zip(
            self._sources(), self.weights(), strict=True
        ):
            x = tensors[source][:, first:]
            total = x @ (w.T if layer.is_transposed else w).astype(float)
            total += x if layer.adds_input and x.shape == total.shape else 0
            tensors.append(total.clip(-_LIMIT, _LIMIT) / signs.astype(float))
        return [tensors[number] for number in self.returns]

    def check(self, inputs, outputs):
        for got, want in zip(outputs, self.reference(inputs), strict=True):
            np.testing.assert_array_equal(got.astype(float), want)

    def mlir(self):
        arguments, lines = [f"%t0: {self._type(self.width)}"], []
        layers = zip(self._sources(), self.weights(), strict=True)
        for at, ((layer, *columns), (w, signs)) in enumerate(layers, 1):
            if layer.is_constant:
                lines.append(f"%w{at} = arith.constant {literal(w)}")
            else:
                arguments.append(f"%w{at}: {_type_of(w)}")
            lines += [f"%s{at} = arith.constant {literal(signs)}"]
            lines += [self._layer(at, layer, *columns, _type_of(w))]
        widths = [self.width, *(layer.width for layer in self.layers)]
        types = ", ".join(self._type(widths[number]) for number in self.returns)
        results = ", ".join(f"%t{number % len(widths)}" for number in self.returns)
        return f"""func.func @{self.name}({", ".join(arguments)}) -> ({types}) {{
          %c0 = arith.constant 0 : index
          %rows = tensor.dim %t0, %c0 : {self._type(self.width)}
          %zero = arith.constant 0.0 : f32
          %low = arith.constant {-_LIMIT}.0 : f32
          %high = arith.constant {_LIMIT}.0 : f32
          {" ".join(lines)}
          return {results} : {types}
        }}\n"""

    def _type(self, width, element="bf16"):
        return f"tensor<{'?' if self.is_dynamic else self.rows}x{width}x{element}>"

    def _layer(self, at, layer, source, first, last, weights):
        rows, sizes = ("%rows", "%rows") if self.is_dynamic else (self.rows, "")
        x, y, wide = (
            self._type(last - first),
            self._type(layer.width),
            self._type(layer.width, "f32"),
        )
        adds = layer.adds_input and x == y
        each, by_column = "affine_map<(m, n) -> (m, n)>", "affine_map<(m, n) -> (n)>"
        factors = ("m, k", "n, k" if layer.is_transposed else "k, n", "m, n")
        addition = "%e = arith.extf %addend : bf16 to f32 %total = arith.addf %sum, %e : f32"
        return f"""
          %x{at} = tensor.extract_slice %t{source}[0, {first}] [{rows}, {last - first}] [1, 1]
            : {self._type(last)} to {x}
          %blank{at} = tensor.empty({sizes}) : {wide}
          %zeros{at} = linalg.fill ins(%zero : f32) outs(%blank{at} : {wide}) -> {wide}
          %sums{at} = linalg.matmul
            indexing_maps = [{", ".join(f"affine_map<(m, n, k) -> ({f})>" for f in factors)}]
            ins(%x{at}, %w{at} : {x}, {weights}) outs(%zeros{at} : {wide}) -> {wide}
          %empty{at} = tensor.empty({sizes}) : {y}
          %t{at} = linalg.generic {{iterator_types = ["parallel", "parallel"],
              indexing_maps = [{each}, {by_column}, {f"{each}, " * adds}{each}]}}
              ins(%sums{at}, %s{at}{f", %x{at}" * adds}
                : {wide}, tensor<{layer.width}xbf16>{f", {x}" * adds}) outs(%empty{at} : {y}) {{
            ^bb0(%sum: f32, %sign: bf16, {"%addend: bf16, " * adds}%old: bf16):
              {addition * adds}
              %above = arith.maximumf {"%total" if adds else "%sum"}, %low : f32
              %within = arith.minimumf %above, %high : f32
              %divisor = arith.extf %sign : bf16 to f32
              %quotient = arith.divf %within, %divisor : f32
              %narrow = arith.truncf %quotient : f32 to bf16
              linalg.yield %narrow : bf16
          }} -> {y}\n"""


def literal(array):
    return f'dense<"0x{array.tobytes().hex()}"> : {_type_of(array)}'


def _type_of(array):
    return f"tensor<{'x'.join(map(str, array.shape))}xbf16>"
