"""Matmuls with one row at stage `dispatch`, with their results in NumPy."""

from dataclasses import dataclass

import numpy as np

from e2e.harness import DTYPES, relative_error
from e2e.rows import TOLERANCES


@dataclass(frozen=True)
class Projection:
    """Each result is `x @ w.T` plus the addends. An addend such as "bf16 n" has a type and axes."""

    k: int
    n: int
    addends: tuple = ()
    results: tuple = ("bf16",)
    weights: str = "nk"
    is_constant: bool = True
    name: str = "main"

    @property
    def _inputs(self):
        return [
            ("bf16", "mk"),
            ("bf16", self.weights),
            *(x.partition(" ")[::2] for x in self.addends),
        ]

    def _shape(self, axes):
        return [{"m": 1, "k": self.k, "n": self.n}[axis] for axis in axes]

    def _type(self, element, axes):
        return f"memref<{''.join(f'{size}x' for size in self._shape(axes))}{element}>"

    def mlir(self):
        operands = [*self._inputs, *((element, "mn") for element in self.results)]
        names, types = (
            [f"%arg{n}" for n in range(len(operands))],
            [self._type(*x) for x in operands],
        )
        arguments = [f"{name}: {kind}" for name, kind in zip(names, types, strict=True)]
        arguments[1] += " {amdaie.constant}" * self.is_constant
        sums, count = self._type("f32", "mn"), len(self._inputs)
        body, total = [], "%sum"
        for n, (element, _) in enumerate(self._inputs[2:], 2):
            body += [f"%wide{n} = arith.extf %x{n} : bf16 to f32"] * (element == "bf16")
            body.append(
                f"%sum{n} = arith.addf {total}, %{'wide' if element == 'bf16' else 'x'}{n} : f32"
            )
            total = f"%sum{n}"
        yielded = ["%narrow" if element == "bf16" else total for element in self.results]

        def maps(loops, *operands):
            each = (f"affine_map<({', '.join(loops)}) -> ({', '.join(x)})>" for x in operands)
            kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
            return f"{{indexing_maps = [{', '.join(each)}], iterator_types = [{kinds}]}}"

        def listed(names, types):
            return f"{', '.join(names)} : {', '.join(types)}"

        elements = "".join(
            f", %x{n}: {element}" for n, (element, _) in enumerate(operands) if n > 1
        )
        return f"""
func.func @{self.name}({", ".join(arguments)}) {{
  %acc = memref.alloc() : {sums}
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%acc : {sums})
  linalg.generic {maps("mnk", "mk", self.weights, "mn")}
      ins({listed(names[:2], types[:2])}) outs(%acc : {sums}) {{
  ^bb0(%x: bf16, %w: bf16, %old: f32):
    %a = arith.extf %x : bf16 to f32
    %b = arith.extf %w : bf16 to f32
    %term = arith.mulf %a, %b : f32
    %new = arith.addf %old, %term : f32
    linalg.yield %new : f32
  }}
  linalg.generic {maps("mn", "mn", *(axes for _, axes in operands[2:]))}
      ins({listed(["%acc", *names[2:count]], [sums, *types[2:count]])})
      outs({listed(names[count:], types[count:])}) {{
  ^bb0(%sum: f32{elements}):
    {" ".join(body)}
    %narrow = arith.truncf {total} : f32 to bf16
    linalg.yield {listed(yielded, self.results)}
  }}
  return
}}"""

    def draw(self, seed=0):
        rng = np.random.default_rng(seed)
        return [
            (rng.normal(size=self._shape(axes)) / self.k ** (0.5 * (n == 1))).astype(
                DTYPES[element]
            )
            for n, (element, axes) in enumerate(self._inputs)
        ]

    def check(self, arrays, outputs):
        x, w, *addends = (each.astype(float) for each in arrays)
        want = sum(addends, np.einsum(f"mk,{self.weights}->mn", x, w))
        for got, element in zip(outputs, self.results, strict=True):
            assert relative_error(got, want) <= TOLERANCES[element]
