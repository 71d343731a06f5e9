"""Counted loops, in the form that Peano turns into pipelined hardware loops."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import I32, Value, constant


class Loop:
    """The loop being emitted. It runs at least once, so its values can be used after it."""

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
        """A value that is `initial` at first, and then what `update` last gave it."""
        if not self._repeats:
            return initial
        phi = self._builder.phi(self._header, initial.type)
        phi.add_incoming(initial, self._preheader)
        return phi

    def update(self, carried: Value, value: Value) -> None:
        self._updates.append((carried, value))

    def walk(self, start: Address, stride: int) -> Address:
        """An address that moves by `stride` bytes with each trip."""
        if not self._repeats or stride == 0:
            return start
        with self.before():
            first = self._builder.pointer(start)
        pointer = self.carry(first)
        self._walks.append((pointer, stride))
        return Address(pointer, math.gcd(start.alignment, stride))

    def _close(self, trips: int) -> None:
        builder = self._builder
        for pointer, stride in self._walks:
            self.update(pointer, builder.pointer(Address(pointer, 1, stride)))
        done = builder.binary("add", self.index, 1)
        self.update(self.index, done)
        for carried, value in self._updates:
            carried.add_incoming(value, builder.block)
        after = builder.new_block("after")
        builder.branch(builder.compare("eq", done, trips), after, self._header, least_trips=trips)
        builder.enter(after)


@contextmanager
def counted_loop(builder: Builder, trips: int) -> Iterator[Loop]:
    """Run what is emitted inside `trips` times. One trip makes no loop."""
    if trips < 1:
        raise ValueError(f"a counted loop cannot make {trips} trips")
    loop = Loop(builder, repeats=trips > 1)
    yield loop
    if trips > 1:
        loop._close(trips)
