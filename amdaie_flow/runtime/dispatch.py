"""The dispatch table: what the host module means when it calls us with an ordinal.

A number that is None in the table is known only at run time. The host module passes those numbers
with each call, in the order of the table: the MAC count, then each argument's offset, sizes and
strides.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Literal

from amdaie_passes.patterns.strided import Pattern

Kind = Literal[
    "matmul", "attention", "paged-attention", "rowwise", "convolution", "kernel", "other"
]


@dataclass(frozen=True)
class Argument:
    """One memref argument of a kernel, as a strided view of a buffer. Numbers count elements."""

    element_type: str
    source: int | None
    """It views this one of the call's buffers. A result that starts out undefined has none."""
    is_result: bool
    """A result goes back to the host module. It is any `source`, with this view overwritten."""
    offset: int | None
    sizes: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    loops: tuple[int | None, ...]
    """Each size bounds this loop, if that is known. Sizes of one loop must agree."""
    result: int | None = None
    """A result views this one of the returned buffers. None stands for the next, as a whole.

    The views of one buffer have the same `source`. Without one, they cover the buffer.
    """

    @property
    def is_static(self) -> bool:
        return None not in (self.offset, *self.sizes, *self.strides)


@dataclass(frozen=True)
class Dispatch:
    name: str
    kind: Kind
    placement: Literal["npu", "cpu"]
    reason: str | None
    """This says why it is on the CPU, and what the user could change."""
    kernel: str | None
    """On the NPU, it runs the executable's kernel of this name."""
    static_macs: int | None
    """This is the dense multiply-accumulate count."""
    arguments: tuple[Argument, ...] = ()
    definition: str | None = None
    """A kernel of the tile language has this on the CPU, where NumPy runs it."""

    @property
    def number_count(self) -> int:
        """Its calls pass this many numbers."""
        numbers = (n for each in self.arguments for n in (each.offset, *each.sizes, *each.strides))
        return [self.static_macs, *numbers].count(None)

    @cached_property
    def results(self) -> tuple[int | None, ...]:
        """Each argument views this one of the returned buffers, unless it is only read."""
        wholes = count()
        return tuple(
            None if not each.is_result else next(wholes) if each.result is None else each.result
            for each in self.arguments
        )

    @property
    def result_count(self) -> int:
        return len(set(self.results) - {None})

    def filled(self, numbers: Iterable[int]) -> tuple[int, list[Pattern[int]]]:
        """Gives the MAC count and each argument's layout, given the numbers of one call."""
        rest = iter(numbers)

        def fill(static: int | None) -> int:
            return next(rest) if static is None else static

        return fill(self.static_macs), [
            Pattern.strided(
                fill(each.offset), tuple(map(fill, each.sizes)), tuple(map(fill, each.strides))
            )
            for each in self.arguments
        ]
