"""The host sends each row of cores its filters and each column its patches, wave by wave."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, inf

import numpy as np
from xdsl.dialects.builtin import f32, i8
from xdsl.ir import SSAValue

from amdaie_passes.building import Number, memref_type
from amdaie_passes.control.filters import FORMAT, PIXEL_BYTES, Axis, Layout, Sweep, Table, TapGroup
from amdaie_passes.dialects.amdaie import EncodeOp, Level
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.convolution.arrangement import Arrangement
from amdaie_passes.kernels.convolution.core import variants, write_core
from amdaie_passes.kernels.convolution.cost import Estimate
from amdaie_passes.kernels.convolution.kernel import (
    BATCH,
    CHANNEL,
    GROUP,
    IMAGE_X,
    IMAGE_Y,
    TAP_X,
    TAP_Y,
    Convolution,
    X,
    Y,
)
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.kernels.convolution.wiring import (
    chunks,
    operand_chunks,
    own_chunks,
    result_objects,
)
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, HostArray, Loops, Operand, Tiling, loop_sizes


def emit(array: Builder, convolution: Convolution, plan: ConvolutionPlan) -> None:
    estimate = Estimate(convolution, plan, timing_of(convolution.target))
    host = _Host(array, convolution, plan, Arrangement(*map(int, estimate.arrangement)))
    row_bytes = host.splits * int(estimate.filter_objects) * plan.n * PIXEL_BYTES
    filters = host.encode_filters(host.shares * plan.rows * row_bytes)
    image, tiles = host.stage_image(), [*map(host.stage_tile, convolution.tile_operands)]
    results = [*map(host.stage_result, convolution.results)]
    images, down, across = map(array.count, results[0].sizes, host.wave_size)
    splits = array.parameter(host.splits, "splits") if plan.takes_turns else None
    cycles = ceil(estimate.cycles / estimate.waves)

    with array.waves([images * host.shares, down, across], cycles) as (outer, *wave):
        batch = array.floor_div(outer, host.shares, "batch")
        share = outer - batch * host.shares
        for row in range(plan.rows):
            first = (share * plan.rows + row) * row_bytes
            array.fetch_piece("filter", row, filters, (first, row_bytes, 1))
        corners = [host.corner(column, batch, share, *wave) for column in range(plan.columns)]
        for patches in (image, *tiles):
            for groups in product(*(sweep.groups for sweep in patches.sweeps)):
                for column, corner in enumerate(corners):
                    patches.fetch(array, column, corner, groups)
        for core in array.cores():
            write_core(core, array.peers, plan, wave, splits)
        for result, staged in zip(convolution.results, results, strict=True):
            host.store(result, staged, corners)


_Corner = Sequence[Polynomial]
"""A column's tile starts at this image, y, x, group and channel of the output."""


@dataclass(frozen=True)
class _Patches:
    """An operand that reaches the cores patch by patch has the dimensions of a `_Corner`."""

    fifo: SSAValue
    strides: Sequence[Polynomial]
    sweeps: Sequence[Sweep]
    last_corner: Sequence[int]
    chunks: int
    chunk: int
    is_shared_out: bool
    """Each core wants only its own channels, so a wave does not start from the first."""

    def fetch(
        self, array: Builder, column: int, corner: _Corner, groups: Sequence[TapGroup]
    ) -> None:
        """A patch that would start outside the image is moved into it, as the cores expect."""
        image, *pixel, group, channel = corner
        start = image * self.strides[0] + group * self.strides[3] + channel * self.is_shared_out
        axes: list[tuple[Number, Number, Number]] = []
        for sweep, taps, first, last, stride in zip(
            self.sweeps, groups, pixel, self.last_corner, self.strides[1:], strict=False
        ):
            first = array.maximum(array.minimum(first + taps.start, _last_start(taps, last)), 0)
            start += (first * sweep.axis.stride + taps.phase) * stride
            axes.append((0, sweep.tile + sweep.halo, stride * sweep.axis.stride))
        chunks, pixel_bytes = (0, self.chunks, self.chunk), (start, self.chunk, 1)
        array.fetch_piece("patch", column, self.fifo, chunks, *axes, pixel_bytes)


def _last_start(taps: TapGroup, last_corner: int) -> int:
    """No patch that holds data for the output starts later."""
    return max(0, min(taps.size - 1, last_corner + taps.start))


def _reach(sweep: Sweep, last_corner: int) -> int:
    """Count the pixels of the image up to the last that any patch covers."""
    ends = (
        taps.phase + (_last_start(taps, last_corner) + sweep.tile + sweep.halo - 1) * stride + 1
        for taps, stride in product(sweep.groups, [sweep.axis.stride])
    )
    return max(sweep.axis.size, *ends)


class _Host:
    def __init__(
        self,
        array: Builder,
        convolution: Convolution,
        plan: ConvolutionPlan,
        arrangement: Arrangement,
    ) -> None:
        self._array, self._convolution, self._plan = array, convolution, plan
        self._sizes = loop_sizes(array, convolution.operands)
        _, self._images, down, across, self.splits = arrangement
        self._wave_channels = self.splits * plan.wave_channels
        self._in_group = ceil_div(
            convolution.size(convolution.output_channels), self._wave_channels
        )
        self.shares = convolution.size(convolution.groups) * self._in_group
        """The channels of all groups take this many waves."""
        y, x = convolution.axes
        self._layout = Layout(
            (Sweep(y, plan.halo_y, plan.height, down), Sweep(x, plan.halo_x, plan.width, across)),
            _table(convolution, plan, array.peers),
            self.shares,
            self.splits,
            plan.rows,
            plan.n,
            convolution.mac.n,
            plan.header_bytes,
            len(convolution.filters),
        )
        self.wave_size = self._images, down * plan.height, across * plan.width
        self._outputs = [convolution.size((loop,)) for loop in (Y, X)]
        self._last_corner = [
            (size - 1) // sweep.tile * sweep.tile
            for size, sweep in zip(self._outputs, self._layout.sweeps, strict=True)
        ]
        self._channel_loops = convolution.groups, convolution.output_channels

    def corner(
        self, column: int, batch: Polynomial, share: Polynomial, *wave: Polynomial
    ) -> _Corner:
        group = self._array.floor_div(share, self._in_group, "group")
        split = (share - group * self._in_group) * self.splits + column % self.splits
        image = batch * self._images + column // (self._plan.columns // self._images)
        steps = zip(wave, self.wave_size[1:], self._layout.origin(column), strict=True)
        pixel = (number * step + origin for number, step, origin in steps)
        return image, *pixel, group, split * self._plan.wave_channels

    def encode_filters(self, size: int) -> SSAValue:
        convolution, width = self._convolution, self._wave_channels
        window: list[Loops] = [(TAP_Y,), (TAP_X,), (CHANNEL,)]
        multiples = [1, width, 1, 1, convolution.folded_pitch or 1]
        tilings = [
            *(
                Tiling(each, [*self._channel_loops, *window], multiples)
                for each in convolution.filters
            ),
            *(Tiling(each, self._channel_loops, [1, width]) for each in convolution.row_operands),
        ]
        sources = [tiling.staged(self._array, self._sizes) for tiling in tilings]
        packed = memref_type(i8, [size], Level.L3)
        op = EncodeOp(sources, FORMAT, self._layout.parameters, packed)
        return self._array.value(op, "filters")

    def stage_image(self) -> _Patches:
        convolution, layout = self._convolution, self._layout
        operand, pitch = convolution.lhs.operand, convolution.folded_pitch
        height, width = map(_reach, layout.sweeps, self._last_corner)
        channels = layout.table.chunks * convolution.chunk
        channels += (self._wave_channels - self._plan.wave_channels) * convolution.is_depthwise
        if pitch:
            staged, strides = self._stage_folded(pitch, height, width, channels)
        else:
            inner = (GROUP, CHANNEL) if convolution.is_depthwise else (CHANNEL,)
            loops = [(BATCH,), (IMAGE_Y,), (IMAGE_X,), convolution.groups, inner]
            staged = self._stage(operand, loops, [self._images, height, width, 1, channels])
            strides = staged.strides
        counts = layout.table.chunks, convolution.chunk
        sweeps, is_shared_out = layout.sweeps, convolution.is_depthwise
        return _Patches(staged.fifo, strides, sweeps, self._last_corner, *counts, is_shared_out)

    def _stage_folded(
        self, pitch: int, height: int, width: int, channels: int
    ) -> tuple[HostArray, Sequence[Polynomial]]:
        """A window's row is a run of the image's row, which holds zeros between padded pixels."""
        convolution = self._convolution
        operand, step = convolution.lhs.operand, convolution.x_step * pitch
        pixels = max(ceil_div((width - 1) * step + channels, pitch), convolution.size((IMAGE_X,)))
        if pitch == convolution.size((CHANNEL,)):
            loops: list[Loops] = [(BATCH,), (IMAGE_Y,), (GROUP, IMAGE_X, CHANNEL)]
            words = ceil_div(pixels * pitch, convolution.chunk) * convolution.chunk
            staged = self._stage(operand, loops, [self._images, height, words])
        else:
            loops = [(BATCH,), (IMAGE_Y,), (GROUP, IMAGE_X), (CHANNEL,)]
            tiling = Tiling(operand, loops, [self._images, height, pixels, pitch])
            staged = tiling.stage(self._array, self._sizes)
        return staged, [*staged.strides[:2], Polynomial.of(step), Polynomial.of(0)]

    def stage_tile(self, operand: Operand) -> _Patches:
        plan = self._plan
        pairs = zip(self._layout.sweeps, self._outputs, strict=True)
        sweeps = [sweep._replace(axis=Axis(size, taps=1)) for sweep, size in pairs]
        multiples = [self._images, *map(_reach, sweeps, self._last_corner), 1, self._wave_channels]
        staged = self._stage(operand, [(BATCH,), (Y,), (X,), *self._channel_loops], multiples)
        counts = plan.rows * own_chunks(operand, plan), PIXEL_BYTES // operand.element_bytes
        return _Patches(staged.fifo, staged.strides, sweeps, self._last_corner, *counts, True)

    def stage_result(self, result: Operand) -> HostArray:
        loops = [(BATCH,), (Y,), (X,), *self._channel_loops]
        tiling = Tiling(result, loops, [*self.wave_size, 1, self._wave_channels])
        return tiling.stage(self._array, self._sizes)

    def _stage(self, operand: Operand, loops: list[Loops], multiples: list[int]) -> HostArray:
        tiling = Tiling(operand, loops, multiples)
        return tiling.stage(self._array, self._sizes, masked=range(len(loops)))

    def store(self, result: Operand, staged: HostArray, corners: Sequence[_Corner]) -> None:
        """A result of wider elements leaves each core in several parts."""
        plan, strides = self._plan, staged.strides
        n = plan.n * plan.result_bytes // result.element_bytes
        for first, (column, corner) in product(range(0, plan.n, n), enumerate(corners)):
            start: Number = sum(map(Polynomial.__mul__, corner, strides), Polynomial.of(first))
            pixels = (0, plan.height, strides[1]), (0, plan.width, strides[2])
            axes = (0, plan.rows, plan.n), *pixels, (start, n, 1)
            self._array.store_piece("result", column, staged.fifo, *axes)


def _table(convolution: Convolution, plan: ConvolutionPlan, peers: Sequence[Convolution]) -> Table:
    def variant(key: Callable[[Convolution], Hashable]) -> int:
        return list(variants(peers, key)).index(key(convolution))

    image, count = convolution.lhs.operand, int(chunks(convolution, plan))
    is_depthwise, is_float = convolution.is_depthwise, convolution.accumulator_type == f32
    lowest = -inf if is_float else -(2**31)
    return Table(
        fill=_word_of(convolution.op.fill.value.data, image.element_bytes, is_float),
        start=_word_of(lowest if convolution.op.maximum else 0, 4, is_float),
        chunks=count,
        own_chunks=own_chunks(image, plan) if is_depthwise else count,
        channel_bytes=count * PIXEL_BYTES
        if is_depthwise
        else convolution.channels * image.element_bytes,
        operand_chunks=operand_chunks(convolution, plan),
        result_objects=sum(result_objects(convolution, plan, each) for each in convolution.results),
        is_depthwise=int(is_depthwise),
        product=variant(lambda peer: peer.product_key),
        operands=variant(lambda peer: peer.operands_key),
        epilogue=variant(lambda peer: peer.epilogue_key),
    )


def _word_of(number: float, size: int, is_float: bool) -> int:
    """Repeat the bits of an element of `size` bytes, to fill a word."""
    bits = np.float32(number).tobytes()[-size:] if is_float else np.int64(number).tobytes()[:size]
    return int.from_bytes(bits * (4 // size), "little", signed=True)
