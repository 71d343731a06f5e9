"""Blocked matmuls as MLIR, with their operands."""

from dataclasses import dataclass

import numpy as np

from amdaie_passes.target import target_named
from tests.codegen.one_core import DTYPES, compile_body, memref
from tests.emulator.core.harness import run_core

# Capitals count blocks, and small letters count within a block.
LAYOUTS = {
    "plain": ("KMmk", "NKkn", "NMmn"),
    "transposed_a": ("MKkm", "NKkn", "NMmn"),
    "transposed_b": ("KMmk", "KNnk", "NMmn"),
    "both_transposed": ("MKkm", "KNnk", "NMmn"),
    "row_major_blocks": ("MKmk", "KNkn", "MNmn"),
}


@dataclass
class Matmul:
    """`kind` is a key of the target's MAC shapes."""

    target: str
    kind: str
    shape: tuple[int, int, int]
    layout: str = "plain"
    result: str | None = None
    extensions: tuple[str, str] = ("extsi", "extsi")
    block: tuple[int, int, int] | None = None
    stack: int = 1024

    def __post_init__(self):
        mac = target_named(self.target).mac_shapes[self.kind]
        self.block = self.block or (mac.m, mac.k, mac.n)
        self.operand = "bf16" if self.kind == "bfp16" else self.kind
        self.result = self.result or ("f32" if self.operand == "bf16" else "i32")

    def random_operands(self, seed=0):
        rng, (m, k, n) = np.random.default_rng(seed), self.shape

        def matrix(shape, element):
            if self.operand == "bf16":
                return rng.standard_normal(shape).astype(DTYPES[element])
            limits = np.iinfo(DTYPES[element])
            return rng.integers(limits.min, limits.max, shape, DTYPES[element], endpoint=True)

        operand = self.operand
        return matrix((m, k), operand), matrix((k, n), operand), matrix((m, n), self.result)

    def run(self, a, b, c, *, clear=False):
        """Return the new C, and the run."""
        buffers = {
            name: self._pack(matrix, axes, layout)
            for name, matrix, axes, layout in zip(
                "abc", (a, b, c), ("MmKk", "KkNn", "MmNn"), LAYOUTS[self.layout], strict=True
            )
        }
        types = ", ".join(map(memref, buffers.values()))
        body = f"""
            %word = memref.load %flag[] : memref<i32>
            %first = arith.trunci %word : i32 to i1
            func.call @matmul(%a, %b, %c, %first) : ({types}, i1) -> ()"""
        function = self.function(*map(memref, buffers.values()))
        buffers["flag"] = np.array(clear, np.int32)
        self.program, used = compile_body(
            self.target, body, buffers, before=function, stack=self.stack
        )
        run = run_core(self.target, self.program, used)
        return np.einsum(f"{LAYOUTS[self.layout][2]}->MmNn", buffers["c"]).reshape(c.shape), run

    def _pack(self, matrix, axes, layout):
        block = dict(zip("mkn", self.block, strict=True))
        rows, columns = block[axes[1]], block[axes[3]]
        blocks = matrix.reshape(-1, rows, matrix.shape[1] // columns, columns)
        return blocks.transpose([axes.index(axis) for axis in layout]).copy()

    def function(self, a, b, c):
        maps = ", ".join(
            f"affine_map<(M, N, K, m, n, k) -> ({', '.join(layout)})>"
            for layout in LAYOUTS[self.layout]
        )
        kinds = ", ".join(['"parallel"', '"parallel"', '"reduction"'] * 2)
        operand, result = self.operand, self.result
        suffix, zero = ("f", "0.0") if operand == "bf16" else ("i", "0")
        extensions = ("extf", "extf") if operand == "bf16" else self.extensions
        widening = "".join(
            f"%wide_{name} = arith.{extension} %{name} : {operand} to {result}\n"
            for name, extension in zip("xy", extensions, strict=True)
        )
        factors, widening = ("%x, %y", "") if operand == result else ("%wide_x, %wide_y", widening)
        attributes = "attrs = {amdaie.block_float}" if self.kind == "bfp16" else ""
        return f"""
        func.func private @matmul(%lhs: {a}, %rhs: {b}, %sums: {c}, %clear: i1) {{
          %zero = arith.constant {zero} : {result}
          scf.if %clear {{
            linalg.fill ins(%zero : {result}) outs(%sums : {c})
          }}
          linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
              ins(%lhs, %rhs : {a}, {b}) outs(%sums : {c}) {attributes} {{
          ^bb0(%x: {operand}, %y: {operand}, %sum: {result}):
            {widening}
            %product = arith.mul{suffix} {factors} : {result}
            %total = arith.add{suffix} %sum, %product : {result}
            linalg.yield %total : {result}
          }}
          func.return
        }}"""
