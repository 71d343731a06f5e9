"""A convolution's filters lie in the host's memory just as its cores take them.

A *block* holds all that one core needs for its share of the output's channels. It opens with a
header: a table of the convolution's geometry, and the epilogue's operands for those channels. Then
come the filter's tiles, one in each object. Since the geometry travels with the filters, one
configuration and one program serve convolutions of every size, stride and dilation.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice, product
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.integers import ceil_div, round_up

FORMAT = "filters"
PIXEL_BYTES = 64
"""A core gets this many bytes of a pixel's channels at a time, which is a *chunk*."""
ROW_LANES = 16
"""An operand that is the same for all pixels repeats each of its strips to fill this many lanes."""
DEPTHWISE_STRIP = 8
"""A depthwise filter and its windows lie in strips of this many channels."""
LONGEST_HALO = 6
"""With this, a column of a depthwise filter's taps always fits an object."""
FEW_CHANNELS = 8
"""An image with fewer is read a whole row of the window at a time."""

_MOST_COLUMNS = 8
_GROUPS_AT_A_TIME = 16


class Word(IntEnum):
    """These are places in the table. Most hold the field of `Table` that has the same name."""

    FILL = 0
    START = 1
    CHUNKS = 2
    OWN_CHUNKS = 3
    CHANNEL_BYTES = 4
    OPERAND_CHUNKS = 5
    RESULT_OBJECTS = 6
    IS_DEPTHWISE = 7
    PRODUCT = 8
    OPERANDS = 9
    EPILOGUE = 10
    PLACE = 11
    """This numbers the core within its column."""
    FIRST_CHUNK = 12
    GROUPS = 14
    """From here on, each has a word for y and then one for x."""
    SPACING = 16
    STEP = 18
    """The array moves this many pixels of the output with each wave."""
    ORIGINS = 20
    """Each column's tile lies this far into a wave."""
    ENTRIES = ORIGINS + 2 * _MOST_COLUMNS


class Entry(IntEnum):
    """Each group of taps has these, also with a word for y and one for x."""

    START = 0
    SIZE = 2
    TAPS = 4
    OBJECTS = 6
    """A column of its taps takes this many objects of the filter."""


ENTRY_WORDS = 2 * len(Entry)


class Table(NamedTuple):
    fill: int
    """Outside the image, each word of a window has these bits."""
    start: int
    """A depthwise sum starts from these bits."""
    chunks: int
    """A column gets this many chunks of the image for each group of taps."""
    own_chunks: int
    """Each core works on this many of them."""
    channel_bytes: int
    """A pixel has this many. Past them, chunks hold anything."""
    operand_chunks: int
    """Then come this many of the epilogue's operands."""
    result_objects: int
    is_depthwise: int
    product: int
    operands: int
    epilogue: int
    """The last three choose among the parts of the program."""


class TapGroup(NamedTuple):
    """These taps read one patch, which takes every `stride`th pixel of the image."""

    taps: range
    phase: int
    """The first of those pixels has this index in the image."""
    size: int
    """The image has this many of them."""
    start: int
    """The first tap of output 0 reads this one of them."""


class Axis(NamedTuple):
    """This is how the window moves along the height or the width."""

    size: int
    taps: int
    stride: int = 1
    dilation: int = 1
    padding: int = 0

    @property
    def spacing(self) -> int:
        """The taps of a group lie this far apart in its patch."""
        return self.dilation // gcd(self.stride, self.dilation)

    def groups(self, halo: int) -> list[TapGroup]:
        """Divide the taps among patches that are `halo` pixels longer than a tile of the output."""
        period, most = self.stride // gcd(self.stride, self.dilation), halo // self.spacing + 1
        groups = []
        for first in range(min(period, self.taps)):
            alike = range(first, self.taps, period)
            for taps in (alike[at : at + most] for at in range(0, len(alike), most)):
                start, phase = divmod(taps[0] * self.dilation - self.padding, self.stride)
                size = max(0, ceil_div(self.size - phase, self.stride))
                groups.append(TapGroup(taps, phase, size, start))
        return groups


def table_bytes(axes: Sequence[Axis]) -> int:
    """Most windows get the same room, so that their kernels can share an epilogue."""
    groups = round_up(max(axis.taps for axis in axes), _GROUPS_AT_A_TIME)
    return round_up(4 * (Word.ENTRIES + groups * ENTRY_WORDS), PIXEL_BYTES)


def row_bytes(channels: Any, strip_width: int, element_bytes: int) -> Any:
    """Count the bytes of one of the epilogue's operands in a header. `channels` may be an array."""
    return round_up(channels // strip_width * ROW_LANES * element_bytes, PIXEL_BYTES)


class Sweep(NamedTuple):
    """This is how the cores go along one axis."""

    axis: Axis
    halo: int
    tile: int
    columns: int
    """This many of the array's columns lie side by side along the axis."""

    @property
    def groups(self) -> list[TapGroup]:
        return self.axis.groups(self.halo)


class Layout(NamedTuple):
    sweeps: tuple[Sweep, Sweep]
    table: Table
    shares: int
    """The output's channels take this many waves."""
    splits: int
    """In each, this many columns take different channels, and turns with the objects."""
    rows: int
    """A column has this many cores, which take consecutive blocks."""
    n: int
    """A block has this many channels of the output."""
    strip_width: int
    """The accumulator's strips are this wide."""
    header_bytes: int
    has_filter: int

    @property
    def parameters(self) -> list[int]:
        numbers = (number for sweep in self.sweeps for number in (*sweep.axis, *sweep[1:]))
        return [*numbers, *self.table, *self[2:]]

    @property
    def blocks(self) -> int:
        return self.shares * self.splits * self.rows

    @staticmethod
    def of(parameters: Sequence[int]) -> "Layout":
        rest = iter(parameters)
        y, x = (Sweep(Axis(*islice(rest, len(Axis._fields))), *islice(rest, 3)) for _ in range(2))
        return Layout((y, x), Table(*islice(rest, len(Table._fields))), *rest)

    def origin(self, column: int) -> tuple[int, int]:
        """Say where a column's tile lies in a wave. Columns beyond these go along the batch."""
        (y, x), place = self.sweeps, column // self.splits
        return place // x.columns % y.columns * y.tile, place % x.columns * x.tile

    def tables(self) -> NDArray[np.int32]:
        words = np.zeros((self.blocks, table_bytes([each.axis for each in self.sweeps]) // 4), "i4")
        table, places = self.table, np.arange(self.blocks) % self.rows
        words[:, : len(table)] = table
        words[:, Word.PLACE] = places
        words[:, Word.FIRST_CHUNK] = places * table.own_chunks * table.is_depthwise
        words[:, Word.ORIGINS : Word.ENTRIES] = np.ravel([*map(self.origin, range(_MOST_COLUMNS))])
        for axis, sweep in enumerate(self.sweeps):
            groups = sweep.groups
            words[:, Word.GROUPS + axis] = len(groups)
            words[:, Word.SPACING + axis] = sweep.axis.spacing
            words[:, Word.STEP + axis] = sweep.columns * sweep.tile
            for number, (taps, _, size, start) in enumerate(groups):
                objects = self.has_filter if table.is_depthwise else len(taps)
                entry = words[:, Word.ENTRIES + number * ENTRY_WORDS :][:, :ENTRY_WORDS]
                entry[:, axis::2] = start, size, len(taps), objects
        return words


def pack_filters(*arguments: Any) -> NDArray[np.uint8]:
    """Take the filter and the epilogue's operands, all in whole blocks, and then a `Layout`.

    The filter is groups x filters x height x width x channels, and an operand is groups x filters.
    """
    sources = [each for each in arguments if isinstance(each, np.ndarray)]
    layout = Layout.of(arguments[len(sources) :])
    filters, rows = sources[: layout.has_filter], sources[layout.has_filter :]
    repeated = (_repeated(row.reshape(layout.blocks, -1), layout.strip_width) for row in rows)
    header = _joined([_bytes(each, PIXEL_BYTES) for each in (layout.tables(), *repeated)])
    objects = _bytes(header, layout.header_bytes), *(_objects(layout, *filters) if filters else ())
    blocks = _joined([_bytes(each, size := layout.n * PIXEL_BYTES) for each in objects])
    in_turns = blocks.reshape(layout.shares, layout.splits, layout.rows, -1, size)
    return np.moveaxis(in_turns, 1, -2)


def _objects(layout: Layout, filters: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield each object for all blocks together, in the order of a core's loops."""
    (y, x), chunk = layout.sweeps, PIXEL_BYTES // filters.itemsize
    taps = filters.reshape(layout.blocks, layout.n, y.axis.taps, x.axis.taps, -1)
    for down, across, number in product(y.groups, x.groups, range(layout.table.own_chunks)):
        own = slice(number * chunk, (number + 1) * chunk)
        for column in across.taps:
            if layout.table.is_depthwise:
                rows = (taps[:, own, row, column, 0] for row in down.taps)
                yield _joined([_repeated(row, DEPTHWISE_STRIP) for row in rows])
                continue
            for row in down.taps:
                tile = _padded(taps[:, :, row, column, own], chunk)
                yield tile.reshape(layout.blocks, -1, layout.strip_width, chunk).swapaxes(-1, -2)


def _repeated(rows: NDArray[Any], strip_width: int) -> NDArray[Any]:
    strips = rows.reshape(len(rows), -1, 1, strip_width)
    return np.repeat(strips, ROW_LANES // strip_width, axis=2).reshape(len(rows), -1)


def _padded(values: NDArray[Any], multiple: int) -> NDArray[Any]:
    missing = -values.shape[-1] % multiple
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, missing)]) if missing else values


def _bytes(values: NDArray[Any], multiple: int) -> NDArray[np.uint8]:
    return _padded(np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8), multiple)


def _joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(parts, axis=1)
