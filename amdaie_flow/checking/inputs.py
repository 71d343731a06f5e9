"""Random inputs under which every operand matters.

No fixed scale does that: small weights hide a matmul behind its bias and flatten a softmax, and
large ones hide the bias. So the scales are tuned on the model itself.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, prod

import numpy as np

from amdaie_flow.checking.comparison import Array, Distance
from amdaie_flow.checking.page_tables import with_page_tables
from amdaie_flow.runtime.arguments import is_integer
from amdaie_flow.runtime.signature import Signature

Model = Callable[[Sequence[Array]], Sequence[Array]]

_DYNAMIC_SIZE = 37
"""A prime, so that no tile divides it."""
_INDEX_LIMIT = 8
_MOST_PROBES = 16
"""A probe is a run of the model, so more inputs than this are probed by type."""
_ROUNDS = 3
_BOOST = 3.0
_ENOUGH = 0.4
"""An input matters enough if other values for it change a result by this share."""
_NEGLIGIBLE = 2**-5


@dataclass(frozen=True)
class RandomInputs:
    arrays: list[Array]
    negligible: list[int]
    """The inputs that still hardly change any result."""


@dataclass(frozen=True)
class _Distribution:
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    may_be_index: bool
    scale: float = 1.0
    is_positive: bool = False

    def draw(self, *seed: int) -> Array:
        generator = np.random.default_rng(seed)
        if is_integer(self.dtype):
            return np.asarray(self._integers(generator))
        values = generator.standard_normal(self.shape, np.float32) * self.scale
        return np.asarray(np.abs(values) if self.is_positive else values).astype(self.dtype)

    def _integers(self, generator: np.random.Generator) -> Array:
        dtype: np.dtype[np.integer] = self.dtype  # type: ignore[assignment]
        if self.dtype.kind == "b" or self.may_be_index:
            limit = 2 if self.dtype.kind == "b" else _INDEX_LIMIT
            return generator.integers(0, limit, self.shape, dtype)
        limits = np.iinfo(dtype)
        values = generator.integers(limits.min, limits.max, self.shape, dtype, endpoint=True)
        if dtype.itemsize <= 2:
            return values
        # Wide integers take every magnitude, or a clamp after a bias would hide the matmul.
        return np.asarray(values >> generator.integers(0, limits.bits, self.shape, dtype))


def random_inputs(signature: Signature, model: Model, seed: int) -> RandomInputs:
    valid = partial(with_page_tables, signature, _INDEX_LIMIT)
    trial = _defined(
        _Trial(lambda drawn: model(valid(drawn)), _distributions(signature), abs(seed))
    )
    for _ in range(_ROUNDS):
        weak = [group for group in trial.groups if trial.is_worth_boosting(group)]
        if not weak:
            break
        boosted = trial.boosted(weak)
        # Some inputs cannot matter, such as a bias on the keys, and would only add rounding errors.
        helped = [
            group for group in weak if boosted.influence(group) > 1.5 * trial.influence(group)
        ]
        if not helped or not boosted.is_defined:
            break
        trial = boosted if helped == weak else trial.boosted(helped)
    idle = [group for group in trial.groups if trial.influence(group) < _NEGLIGIBLE]
    return RandomInputs(valid(trial.arrays), sorted(place for group in idle for place in group))


def _distributions(signature: Signature) -> list[_Distribution]:
    """The first matrix is taken for activations, and the others for weights that keep its size."""
    distributions: list[_Distribution] = []
    for place, (value, shape) in enumerate(zip(signature.inputs, _shapes(signature), strict=True)):
        is_weight = len(shape) > 1 and any(len(each.shape) > 1 for each in distributions)
        may_be_index = value.dtype.itemsize > 2 and place not in signature.plain_integers
        scale = max(prod(shape[-2:]), 1) ** -0.25 if is_weight else 1.0
        distributions.append(_Distribution(shape, value.dtype, may_be_index, scale))
    return distributions


def _shapes(signature: Signature) -> list[tuple[int, ...]]:
    shapes = [[*value.shape] for value in signature.inputs]
    for rule in signature.size_rules:
        if rule.axis is not None:
            n = max(rule.least, min(_DYNAMIC_SIZE, rule.most or _DYNAMIC_SIZE))
            shapes[rule.input][rule.axis] = rule.size_at(n)
    for group in signature.equal_sizes:
        known = next((size for i, axis in group if (size := shapes[i][axis]) is not None), None)
        for index, axis in group:
            shapes[index][axis] = known
    return [tuple(_DYNAMIC_SIZE if size is None else size for size in shape) for shape in shapes]


_Group = tuple[int, ...]


class _Trial:
    """One choice of distributions, and what the model makes of it."""

    def __init__(self, model: Model, distributions: list[_Distribution], seed: int) -> None:
        self._model, self._distributions, self._seed = model, distributions, seed
        self.arrays = [each.draw(seed, place) for place, each in enumerate(distributions)]
        self._results = model(self.arrays)
        self._influences: dict[_Group, float] = {}

    @property
    def is_defined(self) -> bool:
        return not any(np.isnan(each).any() for each in self._results)

    @property
    def groups(self) -> list[_Group]:
        by_type = len(self.arrays) > _MOST_PROBES
        groups = defaultdict(list)
        for place, array in enumerate(self.arrays):
            groups[(array.shape, array.dtype) if by_type else place].append(place)
        return [tuple(group) for group in groups.values()]

    def influence(self, group: _Group) -> float:
        """Measures how much some result changes when these inputs are drawn again."""
        if group not in self._influences:
            arrays = [*self.arrays]
            for place in group:
                arrays[place] = self._distributions[place].draw(self._seed, place, 1)
            changes = map(_change, self._model(arrays), self._results)
            self._influences[group] = max(changes, default=0.0)
        return self._influences[group]

    def is_worth_boosting(self, group: _Group) -> bool:
        return not is_integer(self.arrays[group[0]].dtype) and self.influence(group) < _ENOUGH

    def boosted(self, groups: Sequence[_Group]) -> "_Trial":
        places = {place for group in groups for place in group}
        return self._with(
            replace(each, scale=each.scale * _BOOST) if place in places else each
            for place, each in enumerate(self._distributions)
        )

    def positive(self, most_dimensions: float) -> "_Trial":
        return self._with(
            replace(each, is_positive=len(each.shape) <= most_dimensions)
            for each in self._distributions
        )

    def _with(self, distributions: Iterable[_Distribution]) -> "_Trial":
        return _Trial(self._model, list(distributions), self._seed)


def _defined(trial: _Trial) -> _Trial:
    """A variance or a logarithm's argument gives NaN unless it is positive."""
    if trial.is_defined:
        return trial
    others = (trial.positive(most_dimensions) for most_dimensions in (1, inf))
    return next((each for each in others if each.is_defined), trial)


def _change(result: Array, before: Array) -> float:
    if result.shape != before.shape:
        return 1.0
    distance = Distance.between(result, before)
    return max(distance.unequal, distance.mean)
