"""Generates row-wise ops between two matmuls, and ops that are almost row-wise.

The cases are for `near_misses.Compiled`.
"""

from dataclasses import dataclass

import numpy as np

ROWS, HEADS, WIDTH = 6, 2, 16


def _vector(x, rng, shape=(WIDTH,)):
    return x.graph.argument(rng.uniform(0.5, 1.5, shape), "bf16")


def _scaled_by_root(x, squares):
    return x * (squares / x.shape[-1] + 1e-5).map("stablehlo.rsqrt")


def _rms_norm(x, rng, axis=-1, start=0):
    wide = x.to("f32")
    normed = _scaled_by_root(wide, (wide * wide).reduce("add", start, axis))
    return normed.to("bf16") * _vector(x, rng)


def _layer_norm(x, rng):
    """It is all in bf16, as torch-mlir writes it."""
    centred = x - x.reduce("add", 0) / WIDTH
    return _scaled_by_root(centred, (centred * centred).reduce("add", 0)) * _vector(x, rng)


def _softmax(x, _, start=-np.inf):
    wide = x.to("f32")
    terms = (wide - wide.reduce("maximum", start)).map("stablehlo.exponential")
    return (terms / terms.reduce("add", 0)).to("bf16")


def _rotated(x, rng, turned):
    cos, sin = (_vector(x, rng, (ROWS, 1, x.shape[-1])) for _ in range(2))
    return x * cos + turned * sin


def _rotary_halves(x, rng, cut=None):
    width = x.shape[-1]
    cut = cut or width // 2
    return _rotated(x, rng, (-x.part(cut, width)).join(x.part(0, cut)))


def _rotary_pairs(x, rng):
    even, odd = (x.part(n, x.shape[-1], 2).reshape(ROWS, HEADS, -1, 1) for n in (0, 1))
    return _rotated(x, rng, (-odd).join(even).reshape(*x.shape))


def _rotary_by_parts(x, rng):
    first, second = x.part(0, WIDTH // 2), x.part(WIDTH // 2, WIDTH)
    cos, sin = (_vector(x, rng, (ROWS, 1, WIDTH // 2)) for _ in range(2))
    return (first * cos - second * sin).join(second * cos + first * sin)


def _gated(x, _):
    gate, up = x.part(0, WIDTH // 2), x.part(WIDTH // 2, WIDTH)
    product = gate / ((-gate).map("stablehlo.exponential") + 1) * up
    return product.join(up)


def _over_heads(x, _):
    rows = x.reshape(ROWS, HEADS * WIDTH).to("f32")
    return _scaled_by_root(rows, (rows * rows).reduce("add", 0)).to("bf16").reshape(*x.shape)


def _by_another_row(x, _):
    wide = x.to("f32")
    squares = (wide * wide).reduce("add", 0)
    return _scaled_by_root(wide, squares.first(1, 0)).to("bf16")


def _by_half_the_row(x, _):
    half = x.part(0, WIDTH // 2).to("f32")
    return _scaled_by_root(x.to("f32"), (half * half).reduce("add", 0)).to("bf16")


def _by_transposed_sums(x, _):
    """Each row is scaled by the sum of another, which has the same length."""
    wide = x.to("f32")
    squares = (wide * wide).reduce("add", 0).transpose(0, 1).reshape(ROWS, HEADS, 1)
    return _scaled_by_root(wide, squares).to("bf16")


def _by_sums_across(x, _):
    """The statistics of the rows are laid along a row."""
    square = x.reshape(-1, 2 * ROWS, WIDTH).first(2 * ROWS, -1).to("f32")
    scaled = _scaled_by_root(square, (square * square).reduce("add", 0).transpose())
    return scaled.to("bf16").reshape(ROWS, HEADS, -1).join(x.part(2 * ROWS, WIDTH))


def _halves_stored(x, rng):
    """The second half is computed from what the first has become."""
    x = x.updated(x.part(8, WIDTH) * _vector(x, rng, (8,)), 0, 0, 0)
    return x.updated(-x.part(4, 12), 0, 0, 8)


def _updated(start):
    def update(x, rng):
        row = _vector(x, rng, (2, HEADS, WIDTH)) * x.first(2, 0)
        return x.updated(row, x.graph.argument(start, "i32"), 0, 0)

    return update


# Each maps ROWS x HEADS x WIDTH to the same shape.
USUAL = {
    "RMSNorm": _rms_norm,
    "LayerNorm": _layer_norm,
    "norm over all heads": _over_heads,
    "softmax": _softmax,
    "rotary halves": _rotary_halves,
    "rotary pairs": _rotary_pairs,
    "rotary by parts": _rotary_by_parts,
    "partial rotary": lambda x, rng: _rotary_halves(x.part(0, 8), rng).join(x.part(8, WIDTH)),
    "partial rotary pairs": lambda x, rng: _rotary_pairs(x.part(0, 8), rng).join(x.part(8, WIDTH)),
    "gating": _gated,
}
UNUSUAL = {
    "sum from one": lambda x, rng: _rms_norm(x, rng, start=1),
    "maximum from two": lambda x, rng: _softmax(x, rng, start=2),
    "norm down the rows": lambda x, rng: _rms_norm(x, rng, axis=0),
    "norm across the heads": lambda x, rng: _rms_norm(x, rng, axis=1),
    "norm by another row": _by_another_row,
    "norm by half the row": _by_half_the_row,
    "norm by transposed sums": _by_transposed_sums,
    "norm by sums across": _by_sums_across,
    "rotation by four": lambda x, rng: _rotary_halves(x, rng, cut=4),
    "rotation by five": lambda x, rng: _rotary_halves(x, rng, cut=5),
    "evens, then odds": lambda x, _: x.part(0, WIDTH, 2).join(x.part(1, WIDTH, 2)),
    "heads swapped": lambda x, _: x.part(1, 2, axis=1).join(-x.first(1, 1), axis=1),
    "rows rolled": lambda x, _: x.part(1, ROWS, axis=0).join(x.first(1, 0), axis=0),
    "outer transpose": lambda x, _: x.transpose(0, 1).reshape(*x.shape) + x,
    "inner transpose": lambda x, _: x.transpose().reshape(*x.shape) + x,
    "residual": lambda x, rng: x + _rms_norm(x, rng),
    "sine": lambda x, _: x.to("f32").map("stablehlo.sine").to("bf16"),
    "halves stored": _halves_stored,
    "update": _updated(3),
    "clamped update": _updated(ROWS),
}


@dataclass(frozen=True)
class Between:
    steps: tuple

    def build(self, graph, rng):
        def projected(x):
            weights = rng.standard_normal((HEADS * WIDTH,) * 2) / (HEADS * WIDTH) ** 0.5
            return x.reshape(ROWS, -1).dot(graph.argument(weights, "bf16"), "f32")

        x = graph.argument(rng.standard_normal((ROWS, HEADS * WIDTH)), "bf16")
        x = projected(x).to("bf16").reshape(ROWS, HEADS, WIDTH)
        for step in self.steps:
            x = (USUAL | UNUSUAL)[step](x, rng)
        return projected(x)

    def check(self, got, want):
        np.testing.assert_allclose(got, want, rtol=0, atol=2**-6 * np.abs(want).max())

    @staticmethod
    def draw(pick):
        return Between(tuple(pick.choices([*USUAL, *UNUSUAL], k=pick.choice([2, 2, 3, 4]))))
