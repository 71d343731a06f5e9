"""A chain is a run of NPU dispatches that the host module starts with one call.

Its tensors are numbered: first its sources, and then each step's results in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime.dispatch import Dispatch

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Source:
    """This tensor exists before the chain runs."""

    buffer: int | None = None
    """The call passes it at this place among its buffers."""
    constant: int | None = None
    """It never changes, and has this place in `Linkage.constants`."""
    state: int | None = None
    """It has this place in `Linkage.states`."""


@dataclass(frozen=True)
class Step:
    dispatch: int
    sources: tuple[int, ...]
    """These are the tensors that the dispatch's arguments name as their `source`."""
    numbers: tuple[int, ...]
    """The dispatch's run-time numbers have these places among those of the call."""


@dataclass(frozen=True)
class Chain:
    sources: tuple[Source, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    """The call returns these tensors."""
    stores: tuple[tuple[int, int], ...] = ()
    """Each pair is a state, and the tensor that is its value afterwards."""

    @staticmethod
    def of(ordinal: int, dispatch: Dispatch) -> "Chain":
        """Makes the chain of a call that runs one dispatch."""
        count = len({argument.source for argument in dispatch.arguments} - {None})
        step = Step(ordinal, tuple(range(count)), tuple(range(dispatch.number_count)))
        outputs = tuple(range(count, count + dispatch.result_count))
        return Chain(tuple(Source(buffer=place) for place in range(count)), (step,), outputs)


class Call(Protocol):
    """This is one call of a chain."""

    @property
    def numbers(self) -> Sequence[int]: ...

    def buffer(self, place: int) -> Bytes: ...

    def next_output(self, size: int) -> Bytes:
        """Gives memory for the next tensor that the call returns."""
