"""A core's tile has at most two axes. This decides which those are, and how results leave."""

from collections.abc import Sequence
from functools import cached_property

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.tl.types import described
from amdaie_passes.kernels.language.steps import Frame, Span
from amdaie_passes.tile import LANES

_WIDE_ROW = 256
"""A core may hold only a few rows this long, so their number is no multiple of a vector."""


class Axes:
    def __init__(self, op: tl.KernelOp) -> None:
        self._op = op
        self._stores = [each for each in op.walk() if isinstance(each, tl.StoreOp)]

    @cached_property
    def batches(self) -> set[tl.Axis]:
        """These loops go one element at a time, since they come before a tile's last two axes."""
        found: set[tl.Axis] = set()
        for op in (each for each in self._op.walk() if each.results):
            shape = tl.shape_of(op.results[0])
            axes = shape if isinstance(op, tl.MatmulOp) else [each for each in shape if each != 1]
            for axis in (each for each in axes[:-2] if each != 1):
                if isinstance(axis, int) or self._op.loops[axis].tile_size > 1:
                    raise OpError(
                        op,
                        f"a core's tile has two axes, so axis {axis} of {described(shape)} must "
                        "be a loop with tiles of size 1",
                    )
                found.add(axis)
        return found

    def frame(self, shape: tl.Shape) -> Frame:
        spans = map(Span, shape, range(-len(shape), 0))
        return tuple(each for each in spans if each.axis != 1 and each.axis not in self.batches)

    def as_rows(self, shape: tl.Shape) -> Frame:
        """A vector is one row of a tile, and a number is one element."""
        return (Span(), Span(), *self.frame(shape))[-2:]

    @cached_property
    def result_bytes(self) -> Sequence[int]:
        return sorted(element_bytes(type_of(each)) for each in self._op.outputs)

    @cached_property
    def column_multiple(self) -> int:
        """The same bytes must hold whole vectors of every result, since all share a stream."""
        return LANES * self.result_bytes[-1] // self.result_bytes[0]

    @cached_property
    def result_rows(self) -> Sequence[tl.Axis]:
        """All results leave in tiles of as many rows as these axes have. With none, it is one."""
        frames = [self.frame(tl.shape_of(store.tile)) for store in self._stores]
        if rows := [frame[0].axis for frame in frames if len(frame) == 2]:
            return [each for each in dict.fromkeys(rows) if each is not None]
        tiles = (self.frame(tl.shape_of(value)) for op in self._op.walk() for value in op.results)
        beside_wide = {
            rows.axis
            for rows, columns in (tile for tile in tiles if len(tile) == 2)
            if isinstance(columns.axis, int) and columns.axis >= _WIDE_ROW
        }
        vectors = (frame[0].axis for frame in frames if frame)
        return [each for each in vectors if isinstance(each, str) and each in beside_wide][:1]

    def result_frame(self, shape: tl.Shape) -> Frame:
        """A vector leaves as the first row or the first column of a tile, padded by the host."""
        frame, rows = self.frame(shape), Span(next(iter(self.result_rows), None))
        if len(frame) == 2:
            return frame
        if frame and frame[0].axis in self.result_rows:
            return frame[0], Span()
        return rows, frame[0] if frame else Span()
