"""Draws quantised linear layers, with their numbers and their results in NumPy."""

from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np
from ml_dtypes import bfloat16


@dataclass(frozen=True)
class Layer:
    bits: int = 4
    is_signed: bool = False
    packing: str = "low"
    """The codes lie in pairs with the `low` or the `high` nibble first, in `i4`, one to a byte
    (`none`), in the two `halves` of each 32, or eight to an `i32`."""
    packs_outputs: bool = False
    is_transposed: bool = False
    """Everything is stored as K x N."""
    group: int | str = 32
    """Or else one scale serves each `output`, or the `tensor`."""
    offset: str | None = None
    is_after: bool = False
    """The scale multiplies the product."""
    m: int = 3
    n: int = 20
    k: int = 96
    variant: int = 0
    """A writer picks among its spellings by this."""

    @cached_property
    def numbers(self):
        """Gives the input, the codes, the scales and the offsets. Weights are N x K here."""
        rng = np.random.default_rng(crc32(repr(self).encode()))
        low, count = -self.is_signed * 2 ** (self.bits - 1), 2**self.bits
        shape = {"tensor": (1, 1), "output": (self.n, 1)}.get(self.group)
        shape = shape or (self.n, -(-self.k // self.group))
        scales = (rng.uniform(0.5, 4, shape) / count).astype(bfloat16)
        offsets = rng.integers(low, low + count, shape)
        if self.offset == "minimum":
            offsets = (-offsets * scales.astype(float)).astype(bfloat16)
        x = rng.standard_normal((self.m, self.k)).astype(bfloat16)
        return x, rng.integers(low, low + count, (self.n, self.k)), scales, offsets

    @property
    def result(self):
        x, codes, scales, offsets = (each.astype(float) for each in self.numbers)
        if isinstance(self.group, int):
            scales, offsets = (
                each.repeat(self.group, 1)[:, : self.k] for each in (scales, offsets)
            )
        codes = codes - offsets if self.offset == "zero_point" else codes
        return x @ (codes * scales + (offsets if self.offset == "minimum" else 0)).T

    @property
    def k_axis(self):
        return int(not self.is_transposed)

    @property
    def packed_axis(self):
        """This counts the axes as they are stored."""
        return self.k_axis ^ self.packs_outputs

    @property
    def stored(self):
        """Gives the codes, the scales and the offsets as the model holds them."""
        _, codes, scales, offsets = (x.T if self.is_transposed else x for x in self.numbers)
        byte = np.int8 if self.is_signed else np.uint8
        offsets = offsets if self.offset == "minimum" else offsets.astype(byte)
        if self.packing not in ("none", "i4"):
            rows = np.moveaxis(codes, self.packed_axis, -1) & 2**self.bits - 1
            if self.packing == "halves":
                rows = rows.reshape(len(rows), -1, 2, 16).swapaxes(-1, -2)
            count = 32 // self.bits if self.packing == "i32" else 2
            fields = rows.reshape(len(rows), -1, count)[..., :: -1 if self.packing == "high" else 1]
            words = (fields << self.bits * np.arange(count)).sum(-1)
            codes = np.moveaxis(words, -1, self.packed_axis)
        codes = codes.astype(np.int32 if self.packing == "i32" else byte)
        return tuple(map(np.ascontiguousarray, (codes, scales, offsets)))

    def check(self, got):
        want = self.result
        error = np.abs(got.astype(float).reshape(want.shape) - want).max()
        assert error <= 2**-6 * np.abs(want).max(), self


def draw_layer(rng, packings):
    """K and N are seldom whole tiles, and the last group may be short."""

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    packing = one_of(*packings)
    layer = Layer(
        bits={"none": 8, "i32": one_of(4, 4, 8)}.get(packing, 4),
        is_signed=packing != "i32" and one_of(False, True),
        packing=packing,
        packs_outputs=packing != "halves" and one_of(False, False, True),
        is_transposed=one_of(False, True),
        group=one_of("tensor", "output", 32, 32, 64, 96, 128, 256),
        offset=one_of(None, "zero_point", "minimum"),
        m=one_of(1, 1, 5, 40),
        n=one_of(8, 24, 72) if packing == "i32" else one_of(6, 22, 48, 70),
        k=one_of(288, 512) if packing == "halves" else one_of(264, 288, 512),
        variant=int(rng.integers(60)),
    )
    may_follow = layer.offset is None and isinstance(layer.group, str)
    return replace(layer, is_after=may_follow and one_of(False, True))
