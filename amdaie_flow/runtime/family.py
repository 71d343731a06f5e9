"""The steps of a chain that invoke one kernel alike are a family, and are unrolled together.

When a call's numbers or tables change, the unrolling is traced. Later calls replay the trace, which
gives the changed words of the instructions at once, for as long as the transfers keep their shapes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from amdaie_flow.runtime.kernels import Invocation, Kernels, result_sizes
from amdaie_passes.control.issue import Step, Task
from amdaie_passes.control.piece import Piece, Words, words_of
from amdaie_passes.control.schedule import Unrolled
from amdaie_passes.control.tracing import Trace, is_traced, value_of
from amdaie_passes.control.unroll import StartCores

_KEPT_TRACES = 4


class Filled(NamedTuple):
    """A piece serves as the outline for these words."""

    piece: Piece
    words: Words


_Replay = Callable[[Sequence[int | bytes]], list[Filled] | None]


class Family:
    def __init__(
        self, invocation: Invocation, planned: Unrolled, numbers: Sequence[int], kernels: Kernels
    ) -> None:
        self.invocation, self._planned, self._kernels = invocation, planned, kernels
        self.as_planned = _filled(planned)
        self._numbers = [numbers[place] for place in invocation.numbers]
        self._replays: list[_Replay] = []

    @property
    def is_dynamic(self) -> bool:
        return bool(self.invocation.numbers or self.invocation.loads)

    def macs(self, numbers: Sequence[int]) -> int:
        static = self.invocation.dispatch.static_macs
        return numbers[self.invocation.numbers[0]] if static is None else static

    def pieces(
        self, numbers: Sequence[int], contents: Sequence[tuple[int, bytes]]
    ) -> list[Filled] | None:
        """Gives None if the kernel now needs another layout of the chain."""
        own = [numbers[place] for place in self.invocation.numbers]
        if own == self._numbers and not contents:
            return self.as_planned
        inputs: list[int | bytes] = [*own, *(content for _, content in contents)]
        for replay in self._replays:
            if (pieces := replay(inputs)) is not None:
                return pieces
        return self._traced(inputs) if self._keeps_sizes(own) else None

    def _traced(self, given: Sequence[int | bytes]) -> list[Filled] | None:
        trace, (dispatch, numbers, storages, loads) = Trace(given), self.invocation
        own, tables = trace.inputs[: len(numbers)], trace.inputs[len(numbers) :]
        self._keeps_sizes(own)
        contents = [(place, table) for (place, _), table in zip(loads, tables, strict=True)]
        kernel = self._kernels.unroll(dispatch, own, storages, contents)
        if not self._fits(kernel):
            return None
        outlines = list(map(_untraced, kernel.pieces))
        words = [words_of(piece.steps, piece.target) for piece in kernel.pieces]
        places = [[at for at, word in enumerate(each) if is_traced(word)] for each in words]
        for piece in kernel.pieces:
            # This guards the distances between writes, on which the proof rests.
            hash(piece.writes)
        values_for = trace.replayer([word for each in words for word in each if is_traced(word)])

        def replay(inputs: Sequence[int | bytes]) -> list[Filled] | None:
            if (values := values_for(inputs)) is None:
                return None
            pieces = [Filled(piece, piece.words.copy()) for piece in outlines]
            for (_, filled), changed in zip(pieces, places, strict=True):
                filled[changed], values = values[: len(changed)], values[len(changed) :]
            return pieces

        self._replays = [replay, *self._replays][:_KEPT_TRACES]
        return replay(given)

    def _keeps_sizes(self, own: Sequence[int]) -> bool:
        dispatch = self.invocation.dispatch
        sizes = result_sizes(dispatch, dispatch.filled(own)[1])
        described = zip(dispatch.arguments, dispatch.results, self.invocation.storages, strict=True)
        return all(
            result is None or argument.source is not None or sizes[result] == storage.size
            for argument, result, storage in described
        )

    def _fits(self, new: Unrolled) -> bool:
        """The watchdog's margin covers a piece that takes up to twice as long as was planned."""
        planned = self._planned
        return new is planned or (
            _in_use(new) == _in_use(planned)
            and (new.storages, new.written_bytes) == (planned.storages, planned.written_bytes)
            and len(new.pieces) == len(planned.pieces)
            and all(
                a.cycles <= 2 * b.cycles for a, b in zip(new.pieces, planned.pieces, strict=True)
            )
        )


def _in_use(kernel: Unrolled) -> object:
    return [region if region.is_used else None for region in kernel.regions]


def _filled(kernel: Unrolled) -> list[Filled]:
    return [Filled(piece, piece.words) for piece in kernel.pieces]


def _untraced(piece: Piece) -> Piece:
    def plain(step: Step) -> Step:
        if isinstance(step, Task):
            gap = None if step.gap is None else value_of(step.gap)
            return step._replace(start=value_of(step.start), gap=gap)
        if isinstance(step, StartCores):
            return replace(step, words=tuple(map(value_of, step.words)))
        return step

    return Piece(list(map(plain, piece.steps)), value_of(piece.cycles), piece.target)
