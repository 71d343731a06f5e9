"""Packs random codes, and runs `amdaie.unpack` on them on one core."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from tests.codegen.one_core import compile_body, memref
from tests.codegen.softmax import from_strips
from tests.emulator.core.harness import run_core


def pack(codes, bits):
    def plane(values, width):
        expanded = (values[..., None] >> np.arange(width)) & 1
        return np.packbits(expanded.reshape(len(codes), -1), axis=1, bitorder="little")

    planes = [plane(codes, 4)] if bits == 4 else [plane(codes, 2), plane(codes >> 2, 1)]
    return np.concatenate(planes, axis=1).view(np.int8)


class Unpacking(NamedTuple):
    target: str
    bits: int
    rows: int
    columns: int
    strip: int = 8
    blocks: int = 1
    scales_per_row: int = 5
    stack: int = 2048
    has_spare: bool = True
    head: int | None = None
    """The codes lie beside those of another head, and this one is asked for."""
    share: tuple[int, int] | None = None
    """This is the share's number, and how many there are."""

    @property
    def row_bytes(self):
        return self.columns * self.bits // 8

    def random_inputs(self):
        """Codes, scales and codebook."""
        rng = np.random.default_rng(0)
        codes = rng.integers(0, 2**self.bits, (self.rows, self.columns))
        shapes = (self.rows, self.scales_per_row), 2**self.bits
        return codes, *(rng.normal(size=shape).astype(bfloat16) for shape in shapes)

    def run(self, codes, scales, codebook, *, first_scale=0, keys=2**30, **options):
        """The tile as a matrix, the run, and the program."""
        tile = np.full((self.columns // self.strip, self.rows, self.strip), np.nan, bfloat16)
        packed = pack(codes, self.bits)
        if self.head is not None:
            packed = np.hstack([packed, ~packed] if self.head == 0 else [~packed, packed])
        buffers = {"codes": packed, "scales": scales, "book": codebook, "out": tile}
        buffers["spare"] = np.zeros((4, 16, 4), np.float32)
        program, used = self._compile(buffers | {"words": np.array([first_scale, keys], np.int32)})
        run = run_core(self.target, program, used, **options)
        return from_strips(tile), run, program

    def _compile(self, buffers):
        codes, scales, book, tile, spare, _ = map(memref, buffers.values())
        types = f"{codes}, {scales}, {book}, {tile}"
        more = "" if self.head is None else f", first_byte = {self.head * self.row_bytes}"
        more += "" if self.share is None else ", share = {}, shares = {}".format(*self.share)
        uses = f"spare(%free : {spare})" if self.has_spare else ""
        function = f"""
            func.func private @unpack(%c: {codes}, %s: {scales}, %b: {book}, %t: {tile},
                                      %first: index, %keys: index, %free: {spare}) {{
              amdaie.unpack (%c, %s, %b, %t) first_scale(%first) keys(%keys) {uses}
                  {{blocks = {self.blocks}{more}}} : {types}
              func.return
            }}"""
        body = f"""
            %w0 = memref.load %words[%c0] : memref<2xi32>
            %w1 = memref.load %words[%c1] : memref<2xi32>
            %i0 = arith.index_cast %w0 : i32 to index
            %i1 = arith.index_cast %w1 : i32 to index
            func.call @unpack(%codes, %scales, %book, %out, %i0, %i1, %spare)
                : ({types}, index, index, {spare}) -> ()"""
        return compile_body(self.target, body, buffers, before=function, stack=self.stack)
