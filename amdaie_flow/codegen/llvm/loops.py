"""Emits branches, and counted loops in the form that Peano pipelines as hardware loops."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.routine import LoopHints
from amdaie_flow.codegen.llvm.types import I32, Value, constant


class Loop:
    """A loop runs at least once, so its values can be used after it."""

    def __init__(self, builder: Builder, repeats: bool) -> None:
        self._builder = builder
        self._repeats = repeats
        self._preheader = builder.block
        self._updates: list[tuple[Value, Value]] = []
        self._walks: list[tuple[Value, int]] = []
        if repeats:
            self._header = builder.new_block("loop")
            builder.jump(self._header)
            builder.enter(self._header)
        self.index = self.carry(constant(I32, 0))

    def before(self) -> AbstractContextManager[None]:
        """Emit ahead of the loop, for values that do not change in it."""
        return self._builder.at_end_of(self._preheader if self._repeats else self._builder.block)

    def carry(self, initial: Value) -> Value:
        """Return a value that is `initial` at first, and then what `update` last gave it."""
        if not self._repeats:
            return initial
        phi = self._builder.phi(self._header, initial.type)
        phi.add_incoming(initial, self._preheader)
        return phi

    def update(self, carried: Value, value: Value) -> None:
        self._updates.append((carried, value))

    def walk(self, start: Address, stride: int) -> Address:
        """Return an address that moves by `stride` bytes with each trip."""
        if not self._repeats or stride == 0:
            return start
        with self.before():
            first = self._builder.pointer(start)
        pointer = self.carry(first)
        self._walks.append((pointer, stride))
        return Address(pointer, math.gcd(start.alignment, stride))

    def _close(self, trips: Value | int, hints: LoopHints) -> None:
        builder = self._builder
        for pointer, stride in self._walks:
            self.update(pointer, builder.pointer(Address(pointer, 1, stride)))
        done = builder.binary("add", self.index, 1)
        self.update(self.index, done)
        for carried, value in self._updates:
            carried.add_incoming(value, builder.block)
        after = builder.new_block("after")
        builder.branch(builder.compare("eq", done, trips), after, self._header, hints)
        builder.enter(after)


@contextmanager
def counted_loop(builder: Builder, trips: int, *, keeps_order: bool = False) -> Iterator[Loop]:
    """Run what is emitted inside `trips` times. One trip makes no loop."""
    if trips < 1:
        raise ValueError(f"a counted loop cannot make {trips} trips")
    loop = Loop(builder, repeats=trips > 1)
    yield loop
    if trips > 1:
        loop._close(trips, LoopHints(trips, keeps_order))


@contextmanager
def variable_loop(builder: Builder, trips: Value, hints: LoopHints) -> Iterator[Loop]:
    """Only the run knows `trips`, so Peano relies on the promise in `hints`."""
    loop = Loop(builder, repeats=True)
    yield loop
    loop._close(trips, hints)


class Grid:
    """Two nested loops run as one, so that the pipeline drains only once."""

    def __init__(self, builder: Builder, loop: Loop, outer_trips: int, inner_trips: int) -> None:
        self._builder, self.loop = builder, loop
        self._outer_trips, self._inner_trips = outer_trips, inner_trips
        self.inner_index = position = loop.carry(constant(I32, 0))
        self._wraps = builder.compare("eq", position, inner_trips - 1)
        loop.update(position, builder.select(self._wraps, 0, builder.binary("add", position, 1)))

    def walk(self, start: Address, outer_stride: int, inner_stride: int) -> Address:
        builder, loop = self._builder, self.loop
        step_back = outer_stride - (self._inner_trips - 1) * inner_stride
        if self._inner_trips == 1:
            return loop.walk(start, outer_stride)
        if self._outer_trips == 1 or step_back == inner_stride:
            return loop.walk(start, inner_stride)
        with loop.before():
            first = builder.pointer(start)
        here = Address(loop.carry(first), math.gcd(start.alignment, outer_stride, inner_stride))
        step = builder.select(self._wraps, step_back, inner_stride)
        loop.update(here.base, builder.indexed(here, step, 1).base)
        return here


@contextmanager
def grid_loop(
    builder: Builder, outer_trips: int, inner_trips: int, *, keeps_order: bool = False
) -> Iterator[Grid]:
    with counted_loop(builder, outer_trips * inner_trips, keeps_order=keeps_order) as loop:
        yield Grid(builder, loop, outer_trips, inner_trips)


@contextmanager
def only_if(builder: Builder, condition: Value) -> Iterator[None]:
    """The values emitted inside cannot be used after it."""
    then, after = builder.new_block("then"), builder.new_block("after")
    builder.branch(condition, then, after)
    builder.enter(then)
    yield
    builder.jump(after)
    builder.enter(after)
