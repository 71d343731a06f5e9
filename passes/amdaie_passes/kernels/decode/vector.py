"""A vector core's elementwise work: a row-wise kernel, or the epilogue of a projection.

Operands lie one after another, as they came. The core goes through them a row at a time. Without
reductions a row is any piece that makes a good loop, so kernels of other shapes share the code.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType, bf16
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import Number, Writer
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.integers import round_up
from amdaie_passes.kernels.decode.cascade import BURST_BYTES, VECTOR_BYTES, Link, steps_in
from amdaie_passes.kernels.decode.wiring import RESULT_OBJECT_BYTES, DecodePlan, partial_bytes
from amdaie_passes.kernels.rowwise.body import Slot, Stage, Step
from amdaie_passes.patterns.polynomial import Polynomial, product
from amdaie_passes.target import Target
from amdaie_passes.target.epilogue_costs import Cost, epilogue_cost, op_cost
from amdaie_passes.tile import LANES, Buffer, Builder
from amdaie_passes.tile.builder import Axis

PIECE = 128
"""A row has at most this many elements where the program may choose."""

_ALIGNMENT = 32
_BRANCH_BYTES = 550
"""A program's loops, locks and calls take this much of a core's program memory."""
_STEP_BYTES = 300
_COMPACT_GROWTH = 1.2
"""A step that is compiled for size has this many times the code of its ops."""
_CALL_CYCLES = 80


class Port(NamedTuple):
    """An operand's elements, as a vector core holds them."""

    element: Attribute
    slots: Mapping[Slot, int]
    """Each has its index within a pair."""
    interleaved: int = 1
    is_scalar: bool = False

    @property
    def element_bytes(self) -> int:
        return Buffer("port", self.element, (1,)).element_bytes


class Piece(NamedTuple):
    """These elements of the host's memory fill a port, or as much of it as they can."""

    memory: SSAValue
    axes: Sequence[Axis]


@dataclass(frozen=True)
class VectorProgram:
    target: Target
    stages: Sequence[Stage]
    inputs: Sequence[Port]
    results: Sequence[Port]
    width: int
    gathered: Port | None = None
    """The readers make this input. It lies after those that the host sends."""

    def row_bytes(self, ports: Sequence[Port]) -> int:
        """Return at least what each row adds to the ports."""
        return sum(round_up(self._row_bytes(port), _ALIGNMENT) for port in ports)

    def most_rows(self, plan: DecodePlan) -> int:
        inputs = [*self.inputs, *filter(None, [self.gathered])]
        parted = self.row_bytes([p for p in (*inputs, *self.results) if p.interleaved > 1])
        if 2 * parted + VECTOR_BYTES * len(self._costs) > partial_bytes(self.target):
            return 0
        return min(
            (plan.input_bytes(self.target) - BURST_BYTES) // self.row_bytes(inputs),
            plan.output_bytes // self.row_bytes(self.results),
        )

    def input_bytes(self, writer: Writer, rows: Number) -> Polynomial:
        end = self._offsets(writer, self.inputs, rows)[-1]
        return steps_in(writer, end, BURST_BYTES) * BURST_BYTES

    def _row_bytes(self, port: Port) -> int:
        return (
            VECTOR_BYTES if port.is_scalar else self.width * port.interleaved * port.element_bytes
        )

    def _offsets(self, writer: Writer, ports: Sequence[Port], rows: Number) -> list[Polynomial]:
        sizes = (Polynomial.of(1 if p.is_scalar else rows) * self._row_bytes(p) for p in ports)
        aligned = (steps_in(writer, size, _ALIGNMENT) * _ALIGNMENT for size in sizes)
        return list(accumulate(aligned, initial=Polynomial.of(0)))

    # The host's side. There is room for `rows`, and filler makes up for what a piece lacks.

    def fetch(
        self, array: Builder, plan: DecodePlan, chain: int, rows: int, pieces: Sequence[Piece]
    ) -> None:
        stream = plan.stream(chain, plan.readers - 1)
        fillers = self._fillers(array, self.inputs, rows, pieces, plan.object_bytes)
        for (memory, axes), filler in zip(pieces, fillers, strict=True):
            array.fetch_piece("stream", stream, memory, *axes, filler=filler)

    def store(self, array: Builder, core: int, rows: int, pieces: Sequence[Piece]) -> None:
        fillers = self._fillers(array, self.results, rows, pieces, RESULT_OBJECT_BYTES)
        for (memory, axes), filler in zip(pieces, fillers, strict=True):
            array.store_piece("result", core, memory, *axes, filler=filler)

    def _fillers(
        self, array: Builder, ports: Sequence[Port], rows: int, pieces: Sequence[Piece], unit: int
    ) -> list[Polynomial]:
        *starts, end = self._offsets(array, ports, rows)
        ends = [*starts[1:], steps_in(array, end, unit) * unit]
        return [
            end - start - product(size for _, size, _ in piece.axes) * port.element_bytes
            for port, piece, start, end in zip(ports, pieces, starts, ends, strict=False)
        ]

    # The core's side.

    def run(self, link: Link, rows: Number, gathered_bytes: Number = 0) -> None:
        core, size = link.core, self.input_bytes(link.core, rows)
        *starts, _ = self._offsets(core, self.inputs, rows)
        inputs = list(zip(self.inputs, starts, strict=True))
        if self.inputs:
            link.receive(link.inputs, size)
        if self.gathered:
            link.receive(link.inputs, gathered_bytes, size, VECTOR_BYTES)
            inputs.append((self.gathered, size))
        *starts, end = self._offsets(core, self.results, rows)
        with core.loop(0, rows, "row") as number:
            row = _Row(self, link, Polynomial.of(number))
            for port, start in inputs:
                for whole, own in row.hold(port, link.inputs, start):
                    core.copy(whole, own)
            results = zip(self.results, starts, strict=True)
            pairs = [pair for port, at in results for pair in row.hold(port, link.outputs, at)]
            for stage in self.stages:
                row.compute(stage)
            for whole, own in pairs:
                core.copy(own, whole)
        link.send_results(end)

    # Its cost.

    @cached_property
    def _costs(self) -> list[tuple[Step, Cost]]:
        def cost(step: Step) -> Cost:
            names, result = [op.name for op in step.ops], step.element_type
            return epilogue_cost(
                self.target, names, isinstance(result, IntegerType), result == bf16
            )

        return [(s, cost(s)) for stage in self.stages for s in (*stage.per_row, *stage.steps)]

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        """Programs share their steps, which are functions, as well as whole branches."""
        pieces: dict[Hashable, int] = {}
        for step, _ in self._costs:
            is_exact = isinstance(step.element_type, IntegerType)
            size = sum(op_cost(op.name, is_exact).program_bytes for op in step.ops)
            pieces[fingerprint(step.scalar), self.width] = _STEP_BYTES + int(_COMPACT_GROWTH * size)
        ports = tuple(self._row_bytes(port) for port in (*self.inputs, *self.results))
        return pieces | {(*pieces, ports): _BRANCH_BYTES + 50 * len(ports)}

    def cycles(self, rows: int) -> float:
        return rows * sum(
            _CALL_CYCLES + cost.cycles * self.width / LANES for _, cost in self._costs
        )


class _Row:
    """This holds the values of one row. Those that have no port lie in `partials`."""

    def __init__(self, program: VectorProgram, link: Link, number: Polynomial) -> None:
        self._program, self._link, self._number = program, link, number
        self._tiles: dict[Slot, SSAValue] = {}
        self._scalars: dict[Slot, tuple[SSAValue, Number]] = {}
        self._used = 0

    def _spare(self, size: int) -> int:
        self._used += round_up(size, VECTOR_BYTES)
        return self._used - round_up(size, VECTOR_BYTES)

    def hold(self, port: Port, buffer: SSAValue, start: Number) -> list[tuple[SSAValue, SSAValue]]:
        """Pairs have to be parted. Return each such slot's place in the port, and its tile."""
        link, width, step = self._link, self._program.width, port.interleaved
        if port.is_scalar:
            self._scalars |= dict.fromkeys(port.slots, (buffer, start))
            return []
        at = self._number * (width * step * port.element_bytes) + start
        whole = link.view(buffer, port.element, 1, width * step, at=at)
        if step == 1:
            self._tiles |= dict.fromkeys(port.slots, whole)
            return []
        for slot in port.slots:
            spare = self._spare(width * port.element_bytes)
            self._tiles[slot] = link.view(link.partials, port.element, 1, width, at=spare)
        return [
            (link.core.slice(whole, (1, width), (width * step, step), index), self._tiles[slot])
            for slot, index in port.slots.items()
        ]

    def compute(self, stage: Stage) -> None:
        core = self._link.core
        for step in stage.per_row:
            *inputs, result = self._operands(step, LANES)
            core.map("per_row", step.scalar, inputs, result)
        for step in stage.steps:
            *inputs, result = self._operands(step, 1)
            if step.start is not None:
                core.fill(result, step.start)
            core.map("row", step.scalar, inputs, result)

    def _operands(self, step: Step, lanes: int) -> list[SSAValue]:
        """A value for each row is the first of `lanes` elements."""
        values = dict(self._tiles)
        for slot, argument in zip((*step.inputs, step.result), step.scalar.args, strict=True):
            if slot in values:
                continue
            if slot not in self._scalars:
                self._scalars[slot] = self._link.partials, self._spare(VECTOR_BYTES)
            buffer, at = self._scalars[slot]
            values[slot] = self._link.view(buffer, argument.type, lanes, at=at)
        return [values[slot] for slot in (*step.inputs, step.result)]
