"""Holds an index for each weight of a matrix, without a table of all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from iree.compiler import ir


class Entangled(Exception):
    """An index is no longer a term for the output plus a term for the place along K."""


class Strides(NamedTuple):
    """An index of this form is `offset + n // repeat * step`, summed over both axes."""

    offset: int
    steps: tuple[int, ...]
    repeats: tuple[int, ...]
    """An axis along which the index stays has a step and a repeat of 0."""


@dataclass(frozen=True, eq=False)
class Index:
    """Weight `(n, k)` has the index `along_n[n] + along_k[k]`. A constant term has length 1."""

    along_n: np.ndarray
    along_k: np.ndarray

    @staticmethod
    def of(along_n: np.ndarray | int, along_k: np.ndarray | int = 0) -> Index:
        n, k = (np.ravel(each).astype(np.int64) for each in (along_n, along_k))
        terms = (each if (each != each[0]).any() else each[:1] for each in (n + k[0], k - k[0]))
        return Index(*terms)

    @staticmethod
    def listed(numbers: np.ndarray) -> Index:
        """This is the inverse of `numbers`."""
        return Index.of(0, numbers) if numbers.shape[0] == 1 else Index.of(numbers)

    @property
    def numbers(self) -> np.ndarray:
        """Gives the indices as one column or one row."""
        if min(self.along_n.size, self.along_k.size) > 1:
            raise Entangled
        numbers: np.ndarray = self.along_n[:, None] + self.along_k
        return numbers

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self.along_n.tobytes(), self.along_k.tobytes()

    @property
    def strides(self) -> Strides | None:
        steps, repeats = [], []
        for term in (self.along_n - self.along_n[0], self.along_k):
            repeats.append(repeat := int((term != 0).argmax()))
            steps.append(step := int(term[repeat]))
            if step < 0 or (term != np.arange(term.size) // max(repeat, 1) * step).any():
                return None
        return Strides(int(self.along_n[0]), tuple(steps), tuple(repeats))

    def __add__(self, other: Index) -> Index:
        return Index.of(self.along_n + other.along_n, self.along_k + other.along_k)

    def __mul__(self, factor: int) -> Index:
        return Index.of(self.along_n * factor, self.along_k * factor)

    def __divmod__(self, divisor: int) -> tuple[Index, Index]:
        (n, n_rest), (k, k_rest) = divmod(self.along_n, divisor), divmod(self.along_k, divisor)
        if n_rest.max() + k_rest.max() < divisor:
            return Index.of(n, k), Index.of(n_rest, k_rest)
        quotient, rest = divmod(self.numbers, divisor)
        return Index.listed(quotient), Index.listed(rest)

    def unravel(self, shape: Sequence[int]) -> list[Index]:
        """Splits a position in a tensor into an index for each dimension."""
        rest, indices = self, list[Index]()
        for size in reversed(shape):
            rest, index = divmod(rest, size)
            indices.insert(0, index)
        return indices


def ravel(indices: Sequence[Index], shape: Sequence[int]) -> Index:
    position = Index.of(0)
    for index, size in zip(indices, shape, strict=True):
        position = position * size + index
    return position


def apply_affine(expression: ir.AffineExpr, loops: Sequence[Index]) -> Index:
    if isinstance(expression, ir.AffineDimExpr):
        return loops[int(expression.position)]
    if isinstance(expression, ir.AffineConstantExpr):
        return Index.of(expression.value)
    if isinstance(expression, ir.AffineAddExpr):
        return apply_affine(expression.lhs, loops) + apply_affine(expression.rhs, loops)
    if not isinstance(getattr(expression, "rhs", None), ir.AffineConstantExpr):
        raise Entangled
    left, number = apply_affine(expression.lhs, loops), int(expression.rhs.value)
    if isinstance(expression, ir.AffineMulExpr):
        return left * number
    if isinstance(expression, ir.AffineCeilDivExpr) or number < 1:
        raise Entangled
    return divmod(left, number)[isinstance(expression, ir.AffineModExpr)]
