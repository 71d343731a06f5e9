"""The columns of one wave lie side by side along the batch, y, x and the output's channels.

Each kernel of a configuration arranges them in its own way. All columns get the same filters, so
those that split the channels take turns with the objects, and each passes over the others'.
"""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.convolution.kernel import BATCH, Convolution, X, Y
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.tile import PerPlan

_WAVE_TIMES = {1: 1, 2: 1.2, 4: 1.8, 8: 3.2}
"""A wave takes about this many times as long if so many columns take turns."""


class Arrangement(NamedTuple):
    waves: PerPlan
    images: PerPlan
    down: PerPlan
    across: PerPlan
    splits: PerPlan
    """This is a power of two, and counts fastest."""


def arrange(convolution: Convolution, plan: ConvolutionPlan) -> Arrangement:
    widths = set(np.ravel(plan.columns).tolist())
    counts = range(1, max(widths, default=1) + 1)
    is_static = convolution.results[0].type.has_static_shape()
    every = product(counts if is_static else [1], counts, counts, _WAVE_TIMES)
    choices = np.array([each for each in every if prod(each) in widths] or [(1, 1, 1, 1)])
    sizes = (
        max(1, convolution.size((BATCH,))),
        ceil_div(convolution.size((Y,)), plan.height),
        ceil_div(convolution.size((X,)), plan.width),
        ceil_div(convolution.size(convolution.output_channels), plan.wave_channels),
    )
    # Each choice gets a last axis.
    spread: list[PerPlan] = [np.expand_dims(size, -1) for size in sizes]
    waves: PerPlan = prod(map(ceil_div, spread, choices.T))
    is_possible = choices.prod(axis=1) == np.expand_dims(plan.columns, -1)
    is_possible &= (choices[:, -1] == 1) | np.expand_dims(plan.takes_turns == 1, -1)
    times = [_WAVE_TIMES[splits] for splits in choices[:, -1]]
    best = np.argmin(np.where(is_possible, waves * times, np.inf), axis=-1)
    fewest = np.take_along_axis(waves, np.expand_dims(best, -1), -1)[..., 0]
    return Arrangement(convolution.size(convolution.groups) * fewest, *choices[best].T)
