"""Move bytes between a chain's streams, its cores' buffers and its cascade.

Sizes reach the cores at run time, so all kernels share this code.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IndexType, VectorType, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import Number, Writer, memref_type, type_of
from amdaie_passes.dialects.aie import GetCascadeOp, PutCascadeOp
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.kernels.decode.wiring import RESULT_OBJECT_BYTES, DecodePlan
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.tile import LANES, Buffer, Core

VECTOR_BYTES = LANES * WORD_BYTES
BURST_BYTES = 2 * VECTOR_BYTES
"""Operands move this much in each trip of a loop."""

_VECTOR = VectorType(i32, [LANES])


class Share(NamedTuple):
    first: Polynomial
    size: Polynomial


def share(writer: Writer, total: Number, parts: Number, index: Number) -> Share:
    """Cut `total` into consecutive parts that differ by one at most, and return one of them."""

    def boundary(index: Polynomial) -> Polynomial:
        scaled, divisor = index * total, Polynomial.of(parts).constant
        if divisor is not None:
            return writer.floor_div(scaled, divisor)
        return Polynomial.of(writer.value(arith.DivUIOp(writer.index(scaled), writer.index(parts))))

    first, stop = (boundary(Polynomial.of(index) + step) for step in (0, 1))
    return Share(first, stop - first)


def steps_in(writer: Writer, size: Number, step: int) -> Polynomial:
    """Count the steps that cover `size`."""
    size = Polynomial.of(size)
    return size // step if size % step == 0 else writer.floor_div(size + (step - 1), step)


class _Place(NamedTuple):
    buffer: SSAValue
    offset: Number = 0


class Link:
    """One core of a chain does its part in a kernel. Sizes and offsets count bytes."""

    def __init__(self, core: Core, plan: DecodePlan) -> None:
        self.core, self.plan = core, plan
        self.inputs, self.outputs, self.partials = map(
            core.private, ("inputs", "outputs", "partials")
        )
        self.is_last_reader = core["link"] == plan.readers - 1

    def view(self, buffer: SSAValue, element: Attribute, *shape: int, at: Number = 0) -> SSAValue:
        return self.core.view(buffer, memref_type(element, shape, Level.L1), at, buffer.name_hint)

    def read(self, element: Attribute, width: int) -> SSAValue:
        """Take the stream's next object, as a matrix."""
        rows = self.plan.object_bytes // Buffer("row", element, (width,)).bytes
        return self.core.read("stream", memref_type(element, (rows, width), Level.L1))

    # The readers.

    def position(self) -> tuple[Polynomial, Polynomial]:
        """Return a reader's chain and its place there, counted off along the cascade.

        Constants would give every reader a program of its own, to compile and to link.
        """
        core, readers = self.core, self.plan.readers
        if core.is_first:
            if not self.is_last_reader:
                core.add(PutCascadeOp(self._splat(self.plan.stream(core["chain"], 1))))
            return Polynomial.of(core["chain"]), Polynomial.of(0)
        numbers, zero = core.value(GetCascadeOp(_VECTOR)), [core.index(0)]
        if not self.is_last_reader:
            core.add(PutCascadeOp(core.value(arith.AddiOp(numbers, self._splat(1)))))
        core.add(vector.StoreOp(numbers, room := self.view(self.partials, i32, LANES), zero))
        word = core.value(memref.LoadOp.get(room, zero))
        stream = Polynomial.of(core.value(arith.IndexCastOp(word, IndexType()), "stream"))
        chain = core.floor_div(stream, readers, "chain")
        return chain, stream - chain * readers

    def broadcast(self, size: Number) -> None:
        """Give every reader's `inputs` the next bytes of the first one's stream."""
        if self.core.is_first:
            self.take(size, 0, sends=not self.is_last_reader)
        else:
            self._move(size, None, _Place(self.inputs), sends=not self.is_last_reader)

    def take(self, size: Number, offset: Number | None, sends: bool = False) -> None:
        """Take whole objects. Their first bytes may go to `inputs` at `offset`, or be sent on."""
        core, each = self.core, self.plan.object_bytes
        bursts = each // BURST_BYTES
        with core.loop(0, steps_in(core, size, each), "object") as number:
            done = Polynomial.of(number) * each
            left = core.minimum((Polynomial.of(size) - done) // BURST_BYTES, bursts) * BURST_BYTES
            target = None if offset is None else _Place(self.inputs, done + offset)
            self._move(left, _Place(core.read("stream")), target, sends=sends)

    def gather(self, before: Number, own: Number, unit: int) -> None:
        """Pass on the results of the readers before this one, and then those in `outputs`."""
        if not self.core.is_first:
            self.forward(before, unit)
        self._move(own, _Place(self.outputs), None, sends=True, unit=unit)

    def forward(self, size: Number, unit: int = BURST_BYTES) -> None:
        self._move(size, None, None, sends=True, unit=unit)

    # The vector cores.

    def receive(
        self, buffer: SSAValue, size: Number, offset: Number = 0, unit: int = BURST_BYTES
    ) -> None:
        self._move(size, None, _Place(buffer, offset), unit=unit)

    def send_results(self, size: Number) -> None:
        """Send the host whole objects from the start of `outputs`."""
        core, each = self.core, RESULT_OBJECT_BYTES
        with core.loop(0, steps_in(core, size, each), "object") as number:
            source = self.view(
                self.outputs, i32, each // WORD_BYTES, at=Polynomial.of(number) * each
            )
            target = core.write("result", type_of(source))
            core.copy(source, target)

    def _move(
        self,
        size: Number,
        source: _Place | None,
        target: _Place | None,
        sends: bool = False,
        unit: int = BURST_BYTES,
    ) -> None:
        """Without a `source`, the bytes come off the cascade. All numbers are whole units."""
        core, arguments = self.core, []
        assert Polynomial.of(size) % unit == 0
        for buffer, offset in filter(None, (source, target)):
            words = self.view(buffer, i32, type_of(buffer).element_count() // WORD_BYTES)
            arguments += [words, core.index(Polynomial.of(offset) // unit)]
        steps = "loads" if source else "receives", "stores" * bool(target), "sends" * sends
        count = core.index(Polynomial.of(size) // unit)
        core.call("move", _move, count, *arguments, steps=steps, vectors=unit // VECTOR_BYTES)

    def _splat(self, number: int) -> SSAValue:
        lanes = DenseIntOrFPElementsAttr.from_list(_VECTOR, [number] * LANES)
        return self.core.value(arith.ConstantOp(lanes))


def _move(
    writer: Writer, count: SSAValue, *places: SSAValue, steps: Sequence[str], vectors: int
) -> None:
    """`places` has a buffer and its first unit for the loads, and then for the stores."""
    with writer.loop(0, count) as trip:

        def index(first: SSAValue, number: int) -> list[SSAValue]:
            return [writer.index(((Polynomial.of(trip) + first) * vectors + number) * LANES)]

        values = [
            writer.value(vector.LoadOp(places[0], index(places[1], number), _VECTOR))
            if "loads" in steps
            else writer.value(GetCascadeOp(_VECTOR))
            for number in range(vectors)
        ]
        for number, value in enumerate(values):
            if "stores" in steps:
                writer.add(vector.StoreOp(value, places[-2], index(places[-1], number)))
            if "sends" in steps:
                writer.add(PutCascadeOp(value))
