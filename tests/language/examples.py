"""Kernels that each need something else of the compiler, with plain NumPy for what they compute."""

from typing import NamedTuple

import numpy as np

import amdaie_flow.tile as tl
from amdaie_flow.tile import bf16, f32, i8, i32


class Example(NamedTuple):
    kernel: tl.Kernel
    formula: object
    arguments: tuple
    """Each is a dtype and then a shape."""

    def draw(self, seed=0):
        random = np.random.default_rng(seed)
        return [
            random.integers(-100, 100, shape).astype(dtype)
            if dtype.kind == "i"
            else random.standard_normal(shape).astype(dtype)
            for dtype, *shape in self.arguments
        ]

    def expected(self, inputs):
        wide = (each.astype(np.int64 if each.dtype.kind == "i" else np.float64) for each in inputs)
        return self.formula(*wide)


EXAMPLES = {}


def example(formula, *arguments, **control):
    def register(function):
        EXAMPLES[function.__name__] = Example(tl.kernel(**control)(function), formula, arguments)
        return EXAMPLES[function.__name__].kernel

    return register


def _softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@example(lambda a, b: a @ b, (i8, 37, 70), (i8, 70, 45))
def integer_matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = tl.zeros((m, n), i32)
    for i, j in tl.tiles(m, n):
        for s in tl.tiles(k):
            out[i, j] += a[i, s] @ b[s, j]
    return out


@example(lambda a, b: a.T @ b, (f32, 50, 19), (f32, 50, 33))
def f32_matmul_of_a_transpose(a, b):
    (k, m), n = a.shape, b.shape[1]
    out = tl.empty((m, n), f32)
    for i, j in tl.tiles(m, n):
        acc = tl.zeros((i, j), f32)
        for s in tl.tiles(k):
            acc += a[s, i].T @ b[s, j]
        out[i, j] = acc
    return out


@example(
    lambda x, g, u, r: (x @ g.T) / (1 + np.exp(-(x @ g.T))) * (x @ u.T) + r,
    *((bf16, 21, 70), (bf16, 50, 70), (bf16, 50, 70), (f32, 21, 50)),
)
def gated_projection(x, gate, up, residual):
    (m, k), n = x.shape, up.shape[0]
    out = tl.empty((m, n), bf16)
    for i, j in tl.tiles(m, n):
        g, u = tl.zeros((i, j), f32), tl.zeros((i, j), f32)
        for s in tl.tiles(k):
            g += x[i, s] @ gate[j, s].T
            u += x[i, s] @ up[j, s].T
        out[i, j] = g / (1 + tl.exp(-g)) * u + residual[i, j]
    return out


@example(lambda a, b: a @ b, (bf16, 3, 20, 30), (bf16, 3, 30, 17))
def batched_matmul(a, b):
    (count, m, k), n = a.shape, b.shape[2]
    out = tl.empty((count, m, n), f32)
    for h, i, j in tl.tiles(count, m, n):
        acc = tl.zeros((h, i, j), f32)
        for s in tl.tiles(k):
            acc += a[h, i, s] @ b[h, s, j]
        out[h, i, j] = acc
    return out


@example(lambda a, v, u: (a @ v, u @ a.T), (bf16, 70, 45), (bf16, 45), (f32, 45))
def matrix_and_vectors(a, v, u):
    m, k = a.shape
    right, left = tl.empty((m,), f32), tl.empty((m,), f32)
    for i in tl.tiles(m):
        first, second = tl.zeros((i,), f32), tl.zeros((i,), f32)
        for s in tl.tiles(k):
            first += a[i, s] @ v[s]
            second += u[s] @ a[i, s].T
        right[i], left[i] = first, second
    return right, left


@example(
    lambda q, k, v: _softmax(q @ k.T / np.sqrt(24)) @ v,
    *((bf16, 35, 24), (bf16, 75, 24), (bf16, 75, 40)),
    tile_sizes=(None, 32),
)
def attention_with_f32_weights(q, k, v):
    (m, d), (n, e) = q.shape, v.shape
    out = tl.empty((m, e), f32)
    for i in tl.tiles(m):
        row_max, total = tl.full((i,), -np.inf, f32), tl.zeros((i,), f32)
        acc = tl.zeros((i, e), f32)
        for j in tl.tiles(n):
            scores = q[i, :] @ k[j, :].T
            scores *= tl.rsqrt(d)
            new_max = tl.maximum(row_max, tl.max(scores, 1))
            rescale = tl.exp(row_max - new_max)
            row_max[...] = new_max
            weights = tl.exp(scores - row_max[:, None])
            total[...] = total * rescale + tl.sum(weights, 1)
            acc[...] = acc * rescale[:, None] + weights @ v[j, :]
        out[i, :] = acc / total[:, None]
    return out


def _layer_norm(x, w, b):
    mean, deviation = x.mean(1), np.sqrt(x.var(1) + 1e-5)
    return (x - mean[:, None]) / deviation[:, None] * w + b, mean


@example(_layer_norm, (bf16, 13, 300), (bf16, 300), (f32, 300))
def layer_norm_and_its_mean(x, weight, bias):
    m, n = x.shape
    out, means = tl.empty((m, n), bf16), tl.empty((m,), f32)
    for i in tl.tiles(m):
        mean = tl.sum(x[i, :], 1) / n
        centred = x[i, :] - mean[:, None]
        scale = tl.rsqrt(tl.sum(centred**2, -1) / n + 1e-5)
        out[i, :] = centred * scale[:, None] * weight[:] + bias[None, :]
        means[i] = mean
    return out, means


@example(_softmax, (f32, 9, 150), tile_sizes=(None, 64, 32))
def softmax_in_two_passes(x):
    m, n = x.shape
    out = tl.empty((m, n), f32)
    for i in tl.tiles(m):
        total = tl.zeros((i,), f32)
        for j in tl.tiles(n):
            total += tl.sum(tl.exp(x[i, j]), 1)
        for j in tl.tiles(n):
            out[i, j] = tl.exp(x[i, j]) / total[:, None]
    return out


@example(lambda x: (x.mean(0), (x - 9).max(0)), (bf16, 45, 70))
def column_statistics(x):
    m, n = x.shape
    means, maxima = tl.empty((n,), f32), tl.full((n,), -np.inf, f32)
    for j in tl.tiles(n):
        total = tl.zeros((j,), f32)
        for i in tl.tiles(m):
            total += tl.sum(x[i, j], 0)
            maxima[j] = tl.maximum(maxima[j], tl.max(x[i, j].astype(f32) - 9, 0))
        means[j] = total / m
    return means, maxima


@example(lambda x: ((x > 3).sum(1), (x - 200).max(1)), (i8, 11, 300))
def integer_reductions(x):
    counts, maxima = tl.empty(x.shape[0], i32), tl.empty(x.shape[0], i32)
    for i in tl.tiles(x.shape[0]):
        counts[i] = tl.sum(x[i, :] > 3, 1)
        maxima[i] = tl.max(x[i, :].astype(i32) - 200, 1)
    return counts, maxima


@example(lambda x, y: ((x + y.T).T, x), (i32, 21, 50), (i8, 50, 21))
def transposes(x, y):
    m, n = x.shape
    out, same = tl.empty((n, m), i32), tl.empty((m, n), i8)
    for i, j in tl.tiles(m, n):
        out[j, i] = (x[i, j] + y[j, i].T).T
        same[i, j] = x[i, j]
    return out, same


@example(
    lambda a, b, c, d: np.where((a > b) & ~(c < 0), a * c, np.minimum(abs(d), 7) - b),
    *((f32, 1001), (bf16, 1001), (f32, 1001), (i8, 1001)),
)
def four_vectors(a, b, c, d):
    out = tl.empty(a.shape, f32)
    for i in tl.tiles(a.shape[0]):
        is_chosen = (a[i] > b[i]) & ~(c[i] < 0)
        out[i] = tl.where(is_chosen, a[i] * c[i], tl.minimum(abs(d[i]), 7) - b[i].astype(f32))
    return out


@example(lambda u, v, s: u[:, None] * v + s, (f32, 9), (bf16, 40), (f32, 1, 1))
def outer_product(u, v, shift):
    out = tl.empty((u.shape[0], v.shape[0]), f32)
    for i, j in tl.tiles(u.shape[0], v.shape[0]):
        out[i, j] = u[i][:, None] * v[j][None, :] + shift[:, :]
    return out


@example(lambda x: np.sum(x * x).reshape(1) / x.size, (f32, 23, 41))
def mean_square(x):
    m, n = x.shape
    out = tl.empty((1,), f32)
    for only in tl.tiles(1):
        total = tl.zeros((), f32)
        for i, j in tl.tiles(m, n):
            total += tl.sum(tl.sum(x[i, j] * x[i, j], 1), 0)
        out[only] = total / (m * n)
    return out


@example(lambda x: x.max((1, 2)) / np.sqrt(20), (bf16, 5, 3, 20))
def a_number_for_each_batch(x):
    out = tl.empty((x.shape[0],), bf16)
    for b in tl.tiles(x.shape[0]):
        out[b] = tl.max(tl.max(x[b, :, :], 2), 1) / np.sqrt(x.shape[2])
    return out


@example(lambda x, y: ((x[:, None] - y) ** 2).sum(2), (f32, 5, 20), (f32, 37, 20))
def distances(x, y):
    out = tl.empty((x.shape[0], y.shape[0]), f32)
    for i, j in tl.tiles(x.shape[0], y.shape[0]):
        difference = x[i, :][:, None, :] - y[j, :][None, :, :]
        out[i, j] = tl.sum(difference * difference, 2)
    return out


@example(lambda x: np.trunc(x / abs(x).max(1, keepdims=True) * 3.5), (f32, 7, 50))
def quantize(x):
    out = tl.empty(x.shape, i8)
    for i in tl.tiles(x.shape[0]):
        out[i, :] = x[i, :] * tl.rsqrt(tl.max(x[i, :] * x[i, :], 1, keepdims=True)) * 3.5
    return out


@example(lambda x: x * 2 + (x * 2 + 3 * 5), (f32, 5, 20), tile_sizes=(None, None, 1))
def an_old_value_outlives_an_update(x):
    out = tl.empty(x.shape, f32)
    for i, j in tl.tiles(*x.shape):
        value = x[i, j] * 1
        before = value * 2
        value *= 2
        for _ in tl.tiles(x.shape[0]):
            value += 3
        out[i, j] = before + value
    return out
