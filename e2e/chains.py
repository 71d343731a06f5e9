"""Stacks of transformer blocks in StableHLO, which the array runs as one chain of kernels."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from e2e.harness import npu_rows, relative_error
from tests.frontend.recognize.graph import TYPES, Graph

_CONTEXT = 96
_TOLERANCE = 2**-5
"""Of the largest result. NumPy rounds to bf16 after every op, and the cores less often."""


class _Blocks:
    """Each public method maps tokens x width to the same shape."""

    def __init__(self, chain, position):
        self._chain, self._rng, self.graph = chain, np.random.default_rng(0), Graph()
        self._position = self.graph.argument(position, "i32")

    def draw(self, *shape):
        return self.graph.argument(self._rng.standard_normal(shape), "bf16")

    def _constant(self, values):
        return self.graph.constant(values, TYPES["bf16"])

    def _linear(self, x, outputs):
        weights = self._rng.standard_normal((x.shape[-1], outputs)) / x.shape[-1] ** 0.5
        return x.dot(self._constant(weights), "f32").to("bf16")

    def linear(self, x):
        return self._linear(x, x.shape[-1]) + self._constant(self._rng.uniform(-1, 1, x.shape[-1]))

    def rms_norm(self, x):
        wide, scale = x.to("f32"), self._constant(self._rng.uniform(0.5, 1.5, x.shape[-1]))
        mean = (wide * wide).reduce("add", 0) / x.shape[-1]
        return (wide * (mean + 1e-5).map("stablehlo.rsqrt")).to("bf16") * scale

    def layer_norm(self, x):
        wide = x.to("f32")
        return self.rms_norm((wide - wide.reduce("add", 0) / x.shape[-1]).to("bf16"))

    def mlp(self, x):
        gate, up = (self._linear(x, self._chain.inner) for _ in range(2))
        hidden = gate / ((-gate).map("stablehlo.exponential") + 1) * up
        return x + self._linear(hidden, x.shape[-1])

    def attention(self, x):
        (tokens, width), (heads, group, size) = x.shape, self._chain.heads
        cos, sin = (self.draw(tokens, 1, size).map("stablehlo.tanh") for _ in range(2))

        def split(count, rotates=True):
            y = self._linear(x, count * size).reshape(tokens, count, size)
            if rotates:
                y = y * cos + (-y.part(size // 2, size)).join(y.part(0, size // 2)) * sin
            return y.transpose(0, 1)

        queries = split(heads * group).reshape(heads, group * tokens, size)
        keys, values = (
            self.draw(heads, _CONTEXT, size).updated(new, 0, self._position, 0)
            for new in (split(heads), split(heads, rotates=False))
        )
        scores = (queries.dot(keys.transpose(), "f32") * size**-0.5).reshape(
            heads, group, tokens, -1
        )
        ahead = self.graph.iota((tokens, _CONTEXT), 1) - self.graph.iota((tokens, _CONTEXT), 0)
        scores = ahead.compare("LE", self._position).select(scores, -np.inf)
        terms = (scores - scores.reduce("maximum", -np.inf)).map("stablehlo.exponential")
        probs = (terms / terms.reduce("add", 0)).to("bf16").reshape(heads, group * tokens, -1)
        mixed = probs.dot(values, "f32").to("bf16").reshape(heads * group, tokens, size)
        return x + self._linear(mixed.transpose(0, 1).reshape(tokens, -1), width)


@dataclass(frozen=True)
class Chain:
    target: str
    array: str
    tokens: int
    width: int
    inner: int
    heads: tuple[int, int, int]
    """These are the key heads, the query heads for each, and their width."""
    blocks: tuple[str, ...]

    def build(self, position):
        blocks = _Blocks(self, position)
        x = blocks.draw(self.tokens, self.width)
        for name in ("linear", *self.blocks, "linear"):
            x = getattr(blocks, name)(x)
        return blocks.graph, x

    def check(self, bench):
        """Every schedule gives the same bytes, at each of several positions on one program."""
        graph, result = self.build(0)
        program = bench.compile(graph.text("main", result), self.target, array=self.array)
        for position in (70, 0, 33):
            graph, result = self.build(position)
            ran = bench.run(program, [each.value for each in graph.arguments], seeds=[position + 1])
            assert relative_error(ran.outputs[0], result.value.astype(float)) <= _TOLERANCE
        rows = ran.report["dispatches"]
        assert all(row["placement"] == "npu" for row in rows if row["macs"])
        if self.tokens == 1 and not any(row["apart"] for row in npu_rows(ran.report)):
            assert (ran.report["submissions"], ran.report["configuration_changes"]) == (1, 0)


def chains():
    names = st.sampled_from(["attention", "mlp", "rms_norm", "layer_norm", "linear"])
    return st.builds(
        Chain,
        st.sampled_from(["npu1", "npu2"]),
        st.sampled_from(["4x2", "2x2", "3x3", "4x4"]),
        st.sampled_from([1, 1, 1, 5, 16]),
        st.sampled_from([128, 64, 96, 200]),
        st.sampled_from([256, 160, 72]),
        st.sampled_from([(2, 2, 32), (3, 1, 64), (1, 4, 16), (2, 1, 80)]),
        st.lists(names, min_size=2, max_size=5).map(tuple),
    )
