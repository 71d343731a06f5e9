"""A matmul with one row. Each reader streams whole rows of the weights, and sums them against x.

    first reader's stream:   x, filler, weights
    the others':             weights
    last reader's stream:    the epilogue's operands, filler, weights

Outputs come in *blocks*, whose weights are whole objects. A wave gives each chain some blocks,
and each of its readers a run of those.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, gcd, lcm
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.dialects.amdaie import GemvDotOp, GemvSumOp
from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.decode.cascade import BURST_BYTES, VECTOR_BYTES, Link, Share, share
from amdaie_passes.kernels.decode.kernel import DecodeKernel
from amdaie_passes.kernels.decode.vector import PIECE, Piece, Port, VectorProgram
from amdaie_passes.kernels.decode.wiring import DEPTH, DecodePlan
from amdaie_passes.kernels.matmul.kernel import Matmul, MatmulOperand
from amdaie_passes.kernels.rowwise.body import Stage, Step
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.tile import LANES, Builder, HostArray, Loops, Operand, Tiling, loop_sizes
from amdaie_passes.tile.builder import Axis

_ITEM = bf16.size
_SEGMENT = 64
"""A trip of a reader's loop takes this much of a row of weights."""
_MOST_ROWS = 16
"""A wave gives a vector core at most this many rows of its epilogue, while the readers wait."""
_READER_BYTES = 3000
_PAUSE_SECONDS = 20e-6
"""About this long passes between two projections, in which only the memory tiles fill."""


class Blocks(NamedTuple):
    depth: int
    """This is K with its padding."""
    outputs: int
    """Each block has this many."""
    objects: int
    """Each block's weights are this many."""
    number: int
    """There are this many blocks."""
    period: int
    """A row of weights has this many segments."""


class Parameters(NamedTuple):
    blocks: Polynomial
    parts: Polynomial
    """The chains and the waves cut the blocks into this many parts."""
    vectors: Polynomial
    """A block's sums fill this many."""
    objects: Polynomial
    period: Polynomial
    x_bursts: Polynomial
    operand_bursts: Polynomial
    rows: Polynomial


@dataclass(frozen=True, eq=False)
class Projection(DecodeKernel):
    matmul: Matmul
    x: MatmulOperand
    weights: MatmulOperand

    @staticmethod
    def of(matmul: Matmul) -> "Projection | None":
        for x, weights in ((matmul.lhs, matmul.rhs), (matmul.rhs, matmul.lhs)):
            if matmul.is_static and matmul.size(matmul.batch + x.width) == 1:
                return Projection(matmul.function, matmul, x, weights)
        return None

    @property
    def operands(self) -> list[Operand]:
        return self.matmul.operands

    @cached_property
    def outputs(self) -> int:
        return self.size(self.weights.width)

    @cached_property
    def depth(self) -> int:
        return self.size(self.matmul.depth)

    @property
    def misfit(self) -> str | None:
        if (self.matmul.element_type, self.matmul.accumulator_type) != (bf16, f32):
            return f"it multiplies {self.matmul.element_type}, not bf16"
        if not self.weights.k_contiguous and not self.weights.operand.is_constant:
            return "its weights are no constants, and would have to be transposed"
        return None if self.outputs and self.depth else "it is empty"

    @property
    def limiting_sizes(self) -> str:
        return f"a row of {self.depth} elements"

    def _blocks(self, plan: DecodePlan) -> Blocks:
        """Larger blocks may need less padding to be whole objects."""
        elements = plan.object_bytes // _ITEM
        depth, outputs = min(
            (round_up(self.depth, lcm(_SEGMENT, elements // gcd(elements, outputs))), outputs)
            for outputs in (LANES, 2 * LANES, 4 * LANES)
        )
        objects, number = depth * outputs // elements, ceil_div(self.outputs, outputs)
        return Blocks(depth, outputs, objects, number, depth // _SEGMENT)

    def _waves(self, plan: DecodePlan) -> int:
        blocks, rows = self._blocks(plan), min(_MOST_ROWS, self.epilogue.most_rows(plan))
        return ceil_div(blocks.number, plan.chains * (rows * PIECE // blocks.outputs))

    def fits(self, plan: DecodePlan) -> bool:
        x_bytes = round_up(self._blocks(plan).depth * _ITEM, BURST_BYTES)
        return x_bytes <= plan.input_bytes(self.target) and self.epilogue.most_rows(plan) > 0

    def cycles(self, plan: DecodePlan) -> float:
        blocks, waves = self._blocks(plan), self._waves(plan)
        streams = plan.chains * plan.readers
        busiest = waves * ceil_div(blocks.number, waves * streams) * blocks.objects
        objects = blocks.number * blocks.objects
        start = self._start_cycles(plan, min(objects, streams * DEPTH))
        return self.streaming_cycles(plan, objects, busiest) + start

    def _start_cycles(self, plan: DecodePlan, ahead: int) -> float:
        """x has to arrive, and the memory tiles can fetch only `ahead` objects meanwhile."""
        pause = _PAUSE_SECONDS * self.timing.clock_hz - self.streaming_cycles(plan, ahead, 0)
        return max(0, pause) + 2 * self.object_cycles(plan)

    # The cores' code.

    @cached_property
    def epilogue(self) -> VectorProgram:
        matmul = self.matmul
        accumulator, *slots = inputs = matmul.epilogue.body.block.args[
            : len(matmul.epilogue.inputs)
        ]
        steps = [Step(body, inputs, n) for n, body in enumerate(matmul.epilogue_bodies)]
        return VectorProgram(
            self.target,
            [Stage(steps=steps)],
            [
                Port(each.type.element_type, {slot: 0}, is_scalar=not self.along(each))
                for each, slot in zip(matmul.epilogue_operands, slots, strict=True)
            ],
            [Port(each.type.element_type, {n: 0}) for n, each in enumerate(matmul.results)],
            PIECE,
            gathered=Port(f32, {accumulator: 0}),
        )

    def along(self, operand: Operand) -> Loops:
        return self.weights.width if operand.varies_with(self.weights.width) else ()

    @property
    def program(self) -> Mapping[Hashable, int]:
        return self.epilogue.program

    @property
    def reader_program(self) -> Mapping[Hashable, int]:
        return {"projection": _READER_BYTES}

    def emit(self, array: Builder, plan: DecodePlan) -> None:
        blocks, waves, epilogue = self._blocks(plan), self._waves(plan), self.epilogue
        chains = min(plan.chains, blocks.number)
        parts = chains * waves
        rows = ceil_div(ceil_div(blocks.number, parts) * blocks.outputs, PIECE)
        numbers: tuple[Number, ...] = (
            *(blocks.number, parts, blocks.outputs // LANES, blocks.objects),
            *(blocks.period, ceil_div(blocks.depth * _ITEM, BURST_BYTES)),
            *(epilogue.input_bytes(array, rows) // BURST_BYTES, rows),
        )
        given = Parameters(*map(array.parameter, numbers, Parameters._fields))
        host = _Host(array, self, plan, blocks, rows)

        with array.waves([waves], ceil(self.cycles(plan) / waves)) as (wave,):
            first = wave * chains if waves > 1 else Polynomial.of(0)
            host.write([share(array, blocks.number, parts, first + n) for n in range(chains)])
            for core in array.cores():
                if core["chain"] >= chains or core["link"] > plan.readers:
                    continue
                link = Link(core, plan)
                if core["link"] == plan.readers:
                    own = share(core, given.blocks, given.parts, wave * chains + core["chain"])
                    epilogue.run(link, given.rows, own.size * given.vectors * VECTOR_BYTES)
                else:
                    self._read(link, given, wave * chains)

    def _read(self, link: Link, given: Parameters, first_part: Number) -> None:
        core, plan = link.core, link.plan
        chain, place = link.position()
        link.broadcast(given.x_bursts * BURST_BYTES)
        if link.is_last_reader:
            link.take(given.operand_bursts * BURST_BYTES, None, sends=True)
        of_chain = share(core, given.blocks, given.parts, chain + first_part)
        own = share(core, of_chain.size, plan.readers, place)
        x = link.view(link.inputs, bf16, type_of(link.inputs).element_count() // _ITEM)
        self._sum(link, given, x, own.size)
        size = given.vectors * VECTOR_BYTES
        link.gather(own.first * size, own.size * size, VECTOR_BYTES)

    def _sum(self, link: Link, given: Parameters, x: SSAValue, blocks: Polynomial) -> None:
        """Read so many blocks of weights, and leave their sums in `outputs`."""
        core, plan, lanes = link.core, link.plan, self.target.dot_lanes
        partials = link.view(link.partials, f32, 4 * LANES, lanes)
        with core.loop(0, blocks, "block") as block:
            with core.loop(0, given.objects, "object") as number:
                first = Polynomial.of(number) * (plan.object_bytes // _ITEM // _SEGMENT)
                position = map(core.index, (first, given.period))
                core.call("gemv_dot", dot, link.read(bf16, _SEGMENT), x, partials, *position)
            with core.loop(0, given.vectors) as number:
                at = (given.vectors * block + number) * VECTOR_BYTES
                sums = link.view(link.outputs, f32, LANES, at=at)
                rows = Polynomial.of(number) * (lanes * VECTOR_BYTES)
                core.run(GemvSumOp, link.view(link.partials, f32, LANES, lanes, at=rows), sums)

    # The weights in the host's memory.

    def stage_weights(
        self, array: Builder, plan: DecodePlan, sizes: Mapping[int, Index]
    ) -> HostArray:
        blocks, groups = self._blocks(plan), [self.weights.width, self.matmul.depth]
        tiling = Tiling(self.weights.operand, groups, [blocks.outputs, blocks.depth])
        return tiling.stage(array, sizes, [0])

    def run_of(
        self, array: Builder, plan: DecodePlan, weights: HostArray, first: Number, blocks: Number
    ) -> list[Axis]:
        """Select so many blocks of the weights, from number `first` on."""
        each = self._blocks(plan)
        start, rows = (Polynomial.of(number) * each.outputs for number in (first, blocks))
        return [(start, rows, weights.strides[0]), (0, each.depth, 1)]


def dot(writer: Writer, *operands: SSAValue) -> None:
    writer.add(GemvDotOp.build(operands=[*operands[:3], operands[3:]]))


class _Host:
    """This writes a wave's transfers. Those that the readers wait for go first."""

    def __init__(
        self, array: Builder, kernel: Projection, plan: DecodePlan, blocks: Blocks, rows: int
    ) -> None:
        self._array, self._plan, self._blocks, self._rows = array, plan, blocks, rows
        self._kernel, self._epilogue = kernel, kernel.epilogue
        matmul, sizes = kernel.matmul, loop_sizes(array, kernel.operands)

        def in_words(operand: Operand, loops: Loops, masked: tuple[int, ...]) -> HostArray:
            step = max(1, WORD_BYTES // operand.element_bytes)
            return Tiling(operand, [loops], [step]).stage(array, sizes, masked)

        self._weights = kernel.stage_weights(array, plan, sizes)
        self._x = in_words(kernel.x.operand, matmul.depth, ())
        self._operands = [in_words(o, kernel.along(o), (0,)) for o in matmul.epilogue_operands]
        self._results = [in_words(o, kernel.weights.width, (0,)) for o in matmul.results]

    def write(self, shares: list[Share]) -> None:
        array, plan, blocks, epilogue = self._array, self._plan, self._blocks, self._epilogue
        (length,) = self._x.sizes
        filler = Polynomial.of(round_up(blocks.depth * _ITEM, plan.object_bytes)) - length * _ITEM
        for chain in range(len(shares)):
            stream = plan.stream(chain, 0)
            array.fetch_piece("stream", stream, self._x.fifo, (0, length, 1), filler=filler)
        for chain, own in enumerate(shares):
            ports = zip(self._operands, epilogue.inputs, strict=True)
            pieces = [self._piece(host, None if port.is_scalar else own) for host, port in ports]
            epilogue.fetch(array, plan, chain, self._rows, pieces)
        for reader in range(plan.readers):
            for chain, (start, count) in enumerate(shares):
                own = share(array, count, plan.readers, reader)
                axes = self._kernel.run_of(array, plan, self._weights, start + own.first, own.size)
                array.fetch_piece("stream", plan.stream(chain, reader), self._weights.fifo, *axes)
        for chain, own in enumerate(shares):
            pieces = [self._piece(host, own) for host in self._results]
            epilogue.store(array, plan.first_vector_core(chain), self._rows, pieces)

    def _piece(self, host: HostArray, own: Share | None) -> Piece:
        """Select a chain's outputs, less the padding of the last block."""
        if own is None:
            return Piece(host.fifo, [(0, host.sizes[0], 1)])
        first, count = (each * self._blocks.outputs for each in own)
        return Piece(host.fifo, [(first, self._array.minimum(count, host.sizes[0] - first), 1)])
