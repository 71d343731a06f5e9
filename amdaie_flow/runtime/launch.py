"""Get one kernel ready to run on given operands: its instruction streams and its buffers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary import pdi, txn
from amdaie_flow.runtime.resident import Allocation, place_of
from amdaie_flow.runtime.staging import Bytes, Staging
from amdaie_passes.control.memories import DeviceLocation
from amdaie_passes.control.program import Literal, TransferProgram
from amdaie_passes.control.schedule import Schedule, schedule
from amdaie_passes.control.verify import Verifier
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.target import Target

_SHAPES_KEPT = 64


@dataclass(frozen=True)
class Operand:
    """A strided view of the flat array `base`, in elements."""

    base: NDArray[Any]
    offset: int
    sizes: Sequence[int]
    strides: Sequence[int]


@dataclass(frozen=True)
class Launch:
    submissions: Sequence[bytes]
    """To run in turn, each on all of `buffers`."""
    buffers: Sequence[Bytes]
    staged_bytes: int
    finish: Callable[[], None]
    """Call it after the last submission, to complete the results."""


class Launcher:
    """Makes a kernel's instruction streams once for each shape, and proves them free of hazards.

    The values that the control code loads, such as a block table, count as part of the shape.
    """

    def __init__(self, program: TransferProgram, target: Target, configuration: bytes) -> None:
        # Instructions that were written by hand were checked, more leniently, when compiling.
        is_ours = not any(isinstance(step, Literal) for step in program.steps)
        verifier = Verifier(target, pdi.decode(configuration)) if is_ours else None

        @lru_cache(_SHAPES_KEPT)
        def streams(
            layouts: tuple[Pattern[int], ...],
            contents: tuple[tuple[int, bytes], ...],
            locations: tuple[tuple[int, DeviceLocation], ...],
        ) -> tuple[Schedule, list[bytes]]:
            made = schedule(program, target, layouts, contents, locations)
            if verifier is not None:
                for submission in made.submissions:
                    verifier.check(submission, made.buffer_sizes)
            return made, [txn.encode(submission, target) for submission in made.submissions]

        self._program = program
        self._streams = streams

    def prepare(self, operands: Sequence[Operand]) -> Launch:
        layouts = tuple(
            Pattern.strided(o.offset, tuple(o.sizes), tuple(o.strides)) for o in operands
        )
        pairs = zip(self._program.arguments, layouts, strict=True)
        results = [layout for argument, layout in pairs if argument.is_written]
        if results and all(0 in layout.sizes for layout in results):
            return Launch([], [], 0, lambda: None)
        arguments = [operand.base.view(np.uint8) for operand in operands]
        contents = tuple((at, arguments[at].tobytes()) for at in self._program.loaded_arguments)
        locations, resident = _locations(arguments)
        made, submissions = self._streams(layouts, contents, locations)
        staging = Staging(made, arguments, resident)
        return Launch(submissions, staging.buffers, made.host.staged_bytes, staging.finish)


def _locations(
    arguments: Sequence[Bytes],
) -> tuple[tuple[tuple[int, DeviceLocation], ...], list[Bytes]]:
    """Where those arguments lie that stay on the device, and the buffers that they lie in."""
    numbers: dict[Allocation, int] = {}
    locations = tuple(
        (position, DeviceLocation(numbers.setdefault(place.allocation, len(numbers)), place.offset))
        for position, data in enumerate(arguments)
        if (place := place_of(data))
    )
    return locations, [allocation.bytes for allocation in numbers]
