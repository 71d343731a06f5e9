"""Which bytes of its host buffers an instruction stream touches. XRT checks no size."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from amdaie_flow.binary import txn
from amdaie_passes.control.verify.survey import Survey
from amdaie_passes.target import Direction, Target
from amdaie_passes.target.description import WORD_BYTES


@dataclass
class Footprint:
    sizes: dict[int, int] = field(default_factory=dict)
    """Each buffer, by its index, must have this many bytes."""
    hulls: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """The stream writes only between these starts and stops, which are sorted and do not touch."""

    @property
    def written(self) -> set[int]:
        return set(self.hulls)


def footprint(instructions: bytes, target: Target) -> Footprint:
    result = Footprint()
    for access in Survey(target).execute(txn.decode(instructions, target)).accesses:
        start, stop = access.start * WORD_BYTES, access.end * WORD_BYTES
        result.sizes[access.buffer] = max(stop, result.sizes.get(access.buffer, 0))
        if access.direction is Direction.S2MM:
            result.hulls.setdefault(access.buffer, []).append((start, stop))
    return Footprint(result.sizes, {index: merged(each) for index, each in result.hulls.items()})


def merged(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    result: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        if result and result[-1][1] >= start:
            start, earlier = result.pop()
            stop = max(stop, earlier)
        result.append((start, stop))
    return result
