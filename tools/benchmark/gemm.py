"""A matrix product as a kernel of stage `dispatch`, with operands and a check of its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erf, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime.signature import DTYPES

Array = NDArray[Any]

_SAMPLES = 32
_GELU_ERROR = 2**-7
"""This is one step of bf16."""
_GELU = (
    "%half = arith.constant 0.5 : f32",
    "%one = arith.constant 1.0 : f32",
    "%root = arith.constant 1.41421356 : f32",
    "%biased = arith.addf %sums_x, %bias_x : f32",
    "%scaled = arith.divf %biased, %root : f32",
    "%erf = math.erf %scaled : f32",
    "%twice = arith.addf %erf, %one : f32",
    "%gate = arith.mulf %twice, %half : f32",
    "%active = arith.mulf %biased, %gate : f32",
)


@dataclass(frozen=True)
class Gemm:
    m: int
    k: int
    n: int
    element: str = "bf16"
    result: str = "f32"
    transposed_b: bool = False
    bias_and_relu: bool = False
    bias_and_gelu: bool = False
    narrow_sums: bool = False
    """Partial sums stay in the result's type, as in most published designs."""
    dynamic: str = ""
    """These of m, k and n are known only at run time."""

    def __str__(self) -> str:
        layout = ", B transposed" if self.transposed_b else ""
        return f"{self.m}x{self.k}x{self.n} {self.element} to {self.result}{layout}"

    @property
    def macs(self) -> int:
        return self.m * self.k * self.n

    @property
    def least_bytes(self) -> int:
        """With each factor read once, and the result written once."""
        element, result = (np.dtype(DTYPES[name]).itemsize for name in (self.element, self.result))
        return (self.m + self.n) * self.k * element + self.m * self.n * result

    def operands(self) -> list[Array]:
        """The kernel's arguments. With only -1, 0 and 1 in them, every type sums exactly."""
        rng = np.random.default_rng(0)
        values = np.array([-1, 0, 1])
        return [
            values.astype(DTYPES[element])[rng.integers(0, 3, self._shape(axes), np.uint8)]
            for axes, element in self._arguments.values()
        ]

    def check(self, operands: Sequence[Array]) -> None:
        """Compare a grid of the result, from corner to corner, with NumPy's."""
        a, b, *bias, result = operands
        rows, columns = (np.linspace(0, size - 1, _SAMPLES).astype(int) for size in result.shape)
        right = b[columns].T if self.transposed_b else b[:, columns]
        sums = a[rows].astype(np.int32) @ right.astype(np.int32)
        got = result[np.ix_(rows, columns)]
        if bias:
            sums += bias[0][columns].astype(np.int32)
        if self.bias_and_gelu:
            wanted = sums * (1 + np.vectorize(erf)(sums / sqrt(2))) / 2
            is_right = np.allclose(got.astype(np.float32), wanted, _GELU_ERROR, _GELU_ERROR / 8)
        else:
            is_right = np.array_equal(got, (sums.clip(0) if bias else sums).astype(got.dtype))
        if not is_right:
            raise AssertionError(f"{self} gave a wrong result")

    def mlir(self) -> str:
        arguments = ", ".join(f"%{name}: {self._type(name)}" for name in self._arguments)
        sizes = ", ".join(f"%{axis}" for axis in "mn" if axis in self.dynamic)
        sums = self._sums
        epilogue_inputs = ["sums", "bias"] if self._has_bias else ["sums"]
        return f"""func.func @product({arguments}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %m = memref.dim %y, %c0 : {self._type("y")}
          %n = memref.dim %y, %c1 : {self._type("y")}
          %sums = memref.alloc({sizes}) : {self._type("sums")}
          %zero = arith.constant {self._zero} : {sums}
          linalg.fill ins(%zero : {sums}) outs(%sums : {self._type("sums")})
          {self._generic("mnk", ["a", "b"], "sums", self._multiply_add())}
          {self._generic("mn", epilogue_inputs, "y", self._epilogue())}
          return
        }}"""

    @property
    def _has_bias(self) -> bool:
        return self.bias_and_relu or self.bias_and_gelu

    @property
    def _is_float(self) -> bool:
        return self.element == "bf16"

    @property
    def _sums(self) -> str:
        return self.result if self.narrow_sums else "f32" if self._is_float else "i32"

    @property
    def _zero(self) -> str:
        return "0.0" if self._is_float else "0"

    @property
    def _arguments(self) -> dict[str, tuple[str, str]]:
        """The axes and the element type of each."""
        return {
            "a": ("mk", self.element),
            "b": ("nk" if self.transposed_b else "kn", self.element),
            **({"bias": ("n", self._sums)} if self._has_bias else {}),
            "y": ("mn", self.result),
        }

    @property
    def _memrefs(self) -> dict[str, tuple[str, str]]:
        return self._arguments | {"sums": ("mn", self._sums)}

    def _shape(self, axes: str) -> list[int]:
        return [getattr(self, axis) for axis in axes]

    def _type(self, name: str) -> str:
        axes, element = self._memrefs[name]
        sizes = ("?" if axis in self.dynamic else getattr(self, axis) for axis in axes)
        return f"memref<{''.join(f'{size}x' for size in sizes)}{element}>"

    def _multiply_add(self) -> list[str]:
        kind, extend = ("f", "extf") if self._is_float else ("i", "extsi")
        factors, lines = ["%a_x", "%b_x"], []
        if self.element != self._sums:
            lines = [f"{x}w = arith.{extend} {x} : {self.element} to {self._sums}" for x in factors]
            factors = [f"{x}w" for x in factors]
        return [
            *lines,
            f"%product = arith.mul{kind} {', '.join(factors)} : {self._sums}",
            f"%total = arith.add{kind} %sums_x, %product : {self._sums}",
            f"linalg.yield %total : {self._sums}",
        ]

    def _epilogue(self) -> list[str]:
        kind, maximum = ("f", "maximumf") if self._is_float else ("i", "maxsi")
        value, lines = "%sums_x", []
        if self.bias_and_relu:
            value = "%active"
            lines += [
                f"%floor = arith.constant {self._zero} : {self._sums}",
                f"%biased = arith.add{kind} %sums_x, %bias_x : {self._sums}",
                f"%active = arith.{maximum} %biased, %floor : {self._sums}",
            ]
        if self.bias_and_gelu:
            value = "%active"
            lines += _GELU
        if self.result != self._sums:
            lines.append(f"%narrow = arith.trunc{kind} {value} : {self._sums} to {self.result}")
            value = "%narrow"
        return [*lines, f"linalg.yield {value} : {self.result}"]

    def _generic(self, loops: str, inputs: list[str], output: str, body: list[str]) -> str:
        operands = {name: self._memrefs[name] for name in (*inputs, output)}
        maps = (f"affine_map<({','.join(loops)}) -> ({','.join(a)})>" for a, _ in operands.values())
        kinds = ('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
        scalars = (f"%{name}_x: {element}" for name, (_, element) in operands.items())
        return f"""linalg.generic
            {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
            ins({", ".join(f"%{name}" for name in inputs)} : {", ".join(map(self._type, inputs))})
            outs(%{output} : {self._type(output)}) {{
          ^bb0({", ".join(scalars)}):
            {" ".join(body)}
          }}"""
