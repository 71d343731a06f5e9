"""How a product's operands reach the cores, and its results leave them.

Each tile of a factor is broadcast to all the cores that need it. Extra operands and results have a
tile for each core. Everything goes through memory tiles, whose DMAs cut rows into strips.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, i8
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import CascadeFlowOp, Level, ParameterOp, fifo_type
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.distribute.fabric import Axis, Fabric, part_of
from amdaie_passes.distribute.library import Library
from amdaie_passes.distribute.matmul import routines
from amdaie_passes.distribute.matmul.core import CoreFifos, CoreProgram
from amdaie_passes.distribute.matmul.footprint import LANES, laps, ring_depth
from amdaie_passes.distribute.matmul.plan import Plan, Resident
from amdaie_passes.distribute.matmul.product import Extent, Factor, Product
from amdaie_passes.distribute.matmul.seating import Seat, Seating
from amdaie_passes.distribute.operand import Operand, StagedOperand, loop_sizes, stage
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.target import Tile

_T = TypeVar("_T")

Origin = tuple[Polynomial, Polynomial, Polynomial]
"""The batch, row and column at which a pass starts."""


class _End(NamedTuple):
    """A core's end of a copy."""

    fifo: SSAValue
    copy: SSAValue


@dataclass
class Dataflow:
    product: Product
    plan: Plan
    fabric: Fabric
    library: Library

    def write(self, cycles_per_run: int) -> None:
        product, plan, fabric = self.product, self.plan, self.fabric
        sizes = loop_sizes(fabric, product.operands)
        lhs, rhs = (self._stage_factor(factor, sizes) for factor in (product.lhs, product.rhs))
        extras = [self._stage_for_tail(extra, sizes) for extra in product.extras]
        results = [self._stage_for_tail(result, sizes) for result in product.results]

        k_runs = self.fabric.count(lhs.sizes[2 if product.lhs.k_contiguous else 1], plan.k_stride)
        k_steps = fabric.index(k_runs * (plan.k_run // plan.k))
        program = self._core_program(fabric.value(ParameterOp(k_steps), "k_steps"))
        counts = [
            self.fabric.count(*pair) for pair in zip(results[0].sizes, plan.block, strict=True)
        ]

        order = (0, 2, 1) if plan.resident == Resident.RHS else (0, 1, 2)

        with fabric.passes([counts[axis] for axis in order], k_runs * cycles_per_run) as steps:
            batch, row, column = (
                Polynomial.of(steps[order.index(axis)]) * size
                for axis, size in enumerate(plan.block)
            )
            origin = (batch, row, column)
            lhs_l2, rhs_l2 = self._factor_fifo(product.lhs), self._factor_fifo(product.rhs)
            streamed = [
                partial(self._fetch_factor, product.lhs, lhs, lhs_l2, batch, row),
                partial(self._fetch_factor, product.rhs, rhs, rhs_l2, batch, column),
            ]
            if plan.resident != Resident.NEITHER:
                panel = streamed.pop(0 if plan.resident == Resident.LHS else 1)
                self._along_k(k_runs * self._is_first_lap(steps[-1]), [panel])
            self._along_k(k_runs, streamed)
            inputs = [
                self._broadcast_factor(product.lhs, lhs_l2),
                self._broadcast_factor(product.rhs, rhs_l2),
                *(
                    self._deal_extra(*pair, origin)
                    for pair in zip(product.extras, extras, strict=True)
                ),
            ]
            results_l2, outputs = self._join_results()
            self._write_cores(program, inputs, outputs)
            for result, staged in zip(product.results, results, strict=True):
                self._store_result(result, staged, results_l2, origin)

    # The host's side.

    def _stage_factor(self, factor: Factor, sizes: Mapping[int, Index]) -> StagedOperand:
        batches, rows, columns = self.plan.block
        width = rows if factor is self.product.lhs else columns
        multiples = (batches, *_oriented(factor, width, self.plan.k_stride))
        groups = self.product.factor_groups(factor)
        return stage(self.fabric, factor.operand, groups, multiples, sizes)

    def _stage_for_tail(self, operand: Operand, sizes: Mapping[int, Index]) -> StagedOperand:
        groups = self.product.tail_groups(operand)
        is_result = operand in self.product.results
        pairs = zip(groups, self.plan.block, strict=True)
        multiples = [step if group or is_result else 1 for group, step in pairs]
        return stage(self.fabric, operand, groups, multiples, sizes)

    # The factors.

    def _geometry(self, factor: Factor) -> tuple[int, int, int]:
        """The factor's tiles side by side in a batch, their width, and that of a MAC block."""
        if factor is self.product.lhs:
            return self.plan.rows_along_m, self.plan.m, self.product.mac.m
        return self.plan.cores_along_n, self.plan.n, self.product.mac.n

    def _along_k(self, runs: Polynomial, fetches: Sequence[Callable[[Polynomial], None]]) -> None:
        with self.fabric.loop(0, self.fabric.index(runs), "run") as run:
            for fetch in fetches:
                fetch(Polynomial.of(run) * self.plan.k_stride)

    def _is_first_lap(self, inner_pass: SSAValue) -> Polynomial:
        """1 in the passes that start on a new panel, and 0 in the others."""
        step = AffineExpr.dimension(0)
        formula = AffineMapAttr(AffineMap(1, 0, (step // self._laps - (step - 1) // self._laps,)))
        return Polynomial.of(self.fabric.value(affine.ApplyOp([inner_pass], formula), "is_first"))

    @property
    def _laps(self) -> int:
        return int(laps(self.product, self.plan))

    def _factor_fifo(self, factor: Factor) -> SSAValue:
        side = Resident.LHS if factor is self.product.lhs else Resident.RHS
        tiles, width, _ = self._geometry(factor)
        shape = (self.plan.separate_columns, tiles, *_oriented(factor, width, self.plan.k_run))
        memory = memref_type(self.product.element_type, shape, Level.L2)
        return self.fabric.fifo(
            self.fabric.memory(memory, f"{self._name(factor)}_l2"),
            depth=int(ring_depth(self.product, self.plan, side)),
            repeat_count=self._laps if self.plan.resident == side else 1,
        )

    def _fetch_factor(
        self,
        factor: Factor,
        staged: StagedOperand,
        fifo: SSAValue,
        batch: Polynomial,
        across: Polynomial,
        k: Polynomial,
    ) -> None:
        sets, tiles, rows, columns = fifo_type(fifo).memref.get_shape()
        batch_stride, row_stride, _ = staged.strides
        row, column = _oriented(factor, across, k)
        first: Axis = (batch, sets, batch_stride)
        if self.plan.cores_along_k > 1:
            first = (0, sets, columns if factor.k_contiguous else row_stride * rows)
            column += batch * batch_stride
        source = self.fabric.slice(
            first,
            (0, tiles, row_stride * rows if factor.k_contiguous else columns),
            (row, rows, row_stride),
            (column, columns, 1),
        )
        self.fabric.copy(fifo, self.fabric.slice(*part_of(fifo)), staged.fifo, source)

    def _broadcast_factor(self, factor: Factor, fifo: SSAValue) -> dict[Seat, _End]:
        plan, fabric = self.plan, self.fabric
        _, width, block = self._geometry(factor)
        strips: list[Axis]
        if factor.k_contiguous:
            step = self.product.mac.k
            strips = [(0, plan.k_run // step, step), (0, width, plan.k_run), (0, step, 1)]
        else:
            tiles = (0, plan.k_run // plan.k, plan.k * width)
            strips = [tiles, (0, width // block, block), (0, plan.k, width), (0, block, 1)]

        receivers: dict[tuple[int, int], list[Seat]] = defaultdict(list)
        for seat in self._seating.seats:
            column, own = divmod(seat.column, plan.separate_columns)
            along_n = column * plan.rows_along_n + seat.along_n
            receivers[own, seat.along_m if factor is self.product.lhs else along_n].append(seat)

        memory = fabric.memory(routines.factor_type(self.product, plan, factor), self._name(factor))
        ends = {}
        for index, seats in receivers.items():
            l1 = fabric.fifo(memory, [self._seating.tile(seat) for seat in seats])
            source = fabric.slice(*part_of(fifo, *index)[:2], *strips)
            ends.update(dict.fromkeys(seats, _End(l1, fabric.copy(l1, Slice(), fifo, source))))
        return ends

    def _name(self, factor: Factor) -> str:
        return "lhs" if factor is self.product.lhs else "rhs"

    # The tail's operands and results.

    def _tiles_in_host(
        self, strides: Sequence[Polynomial], origin: Origin, rows: int, columns: int, varies: bool
    ) -> Slice:
        """Each core's `rows` x `columns`; unless the operand `varies` along N, one column."""
        plan = self.plan
        batch_stride, row_stride, _ = strides
        batch, row, column = origin
        next_tile = plan.n if varies else 0
        next_column = batch_stride if plan.cores_along_batch > 1 else next_tile * plan.rows_along_n
        return self.fabric.slice(
            (0, plan.result_columns, next_column),
            (0, plan.rows_along_m, row_stride * plan.m),
            (0, plan.rows_along_n, next_tile),
            (row, rows, row_stride),
            (batch * batch_stride + column * int(varies), columns, 1),
        )

    def _deal_extra(
        self, extra: Operand, staged: StagedOperand, origin: Origin
    ) -> dict[Seat, _End]:
        product, plan, fabric = self.product, self.plan, self.fabric
        extent, width = product.extent(extra), product.strip_width(extra)
        rows = 1 if extent is Extent.ROW else plan.m
        columns = 1 if extent is Extent.COLUMN else plan.n
        shape = (*self._seating.grid, rows, columns)
        l2 = fabric.fifo(
            fabric.memory(memref_type(extra.type.element_type, shape, Level.L2), "extra_l2")
        )
        groups = product.tail_groups(extra)
        strides = [s * bool(group) for s, group in zip(staged.strides, groups, strict=True)]
        source = self._tiles_in_host(strides, origin, rows, columns, extent is not Extent.COLUMN)
        fabric.copy(l2, fabric.slice(*part_of(l2)), staged.fifo, source)

        strips: dict[Extent, list[Axis]] = {
            Extent.TILE: [(0, plan.n // width, width), (0, plan.m, plan.n), (0, width, 1)],
            Extent.ROW: [(0, plan.n // width, width), (0, LANES // width, 0), (0, width, 1)],
            Extent.COLUMN: [(0, plan.m, 1), (0, width, 0)],
        }
        memory = fabric.memory(routines.extra_type(product, plan, extra, plan.n), "extra")
        ends = {}
        for index, seat in self._seating.finishers.items():
            l1 = fabric.fifo(memory, [self._seating.tile(seat)], depth=1)
            source = fabric.slice(*part_of(l2, *index)[:3], *strips[extent])
            ends[seat] = _End(l1, fabric.copy(l1, Slice(), l2, source))
        return ends

    def _join_results(self) -> tuple[SSAValue, dict[Seat, _End]]:
        """Results travel as bytes, so that kernels of any result type can share the way."""
        product, plan, fabric = self.product, self.plan, self.fabric
        row, strip = plan.n * plan.result_bytes, product.mac.n * plan.result_bytes
        joined = fabric.memory(
            memref_type(i8, (*self._seating.grid, plan.m, row), Level.L2), "result_l2"
        )
        l2 = fabric.fifo(joined, depth=plan.result_depth)
        size = total_bytes(routines.result_type(product, plan, product.results[0]))
        memory = fabric.memory(memref_type(i8, [size], Level.L1), "result")
        strips = [(0, row // strip, strip), (0, plan.m, row), (0, strip, 1)]
        ends = {}
        for index, seat in self._seating.finishers.items():
            l1 = fabric.fifo(memory, [self._seating.tile(seat)])
            target = fabric.slice(*part_of(l2, *index)[:3], *strips)
            ends[seat] = _End(l1, fabric.copy(l2, target, l1, Slice()))
        return l2, ends

    def _store_result(
        self, result: Operand, staged: StagedOperand, fifo: SSAValue, origin: Origin
    ) -> None:
        batch, row, column = origin
        objects = result.element_bytes // self.plan.result_bytes
        columns = self.plan.n // objects
        with self.fabric.repeat(objects) as part:
            start = (batch, row, column + Polynomial.of(part) * columns)
            target = self._tiles_in_host(staged.strides, start, self.plan.m, columns, True)
            self.fabric.copy(staged.fifo, target, fifo, self.fabric.slice(*part_of(fifo)))

    # The cores.

    @property
    def _seating(self) -> Seating:
        return Seating(self.plan, self.product.target)

    def _core_program(self, k_steps: SSAValue) -> CoreProgram:
        product, plan, kernel = self.product, self.plan, self.product.function
        multiply = self.library.function("multiply", routines.multiply(product, plan), kernel)
        tails = [
            self.library.function("tail", routines.tail(product, plan, result), kernel)
            for result in product.results
        ]
        send = merge = None
        if plan.cores_along_k > 1:
            send = self.library.function("send", routines.send(product, plan), kernel)
            merge = self.library.function("merge", routines.merge(product, plan), kernel)
        return CoreProgram(product, multiply, tails, k_steps, send, merge)

    def _write_cores(
        self,
        program: CoreProgram,
        inputs: Sequence[Mapping[Seat, _End]],
        outputs: Mapping[Seat, _End],
    ) -> None:
        memory = self.fabric.memory(routines.sums_type(self.product, self.plan), "sums")
        for seat in self._seating.seats:
            tile, output, arrivals = self._seating.tile(seat), outputs.get(seat), None
            if self.plan.cores_along_k > 1 and seat.column > 0:
                arrivals = self._receive_sums(tile)
            sums = self.fabric.fifo(memory, [tile], depth=1)
            fifos, copies = zip(*(ends[seat] for ends in inputs if seat in ends), strict=True)
            lhs, rhs, *extras = fifos
            results, leaving = (output.fifo, [output.copy]) if output else (None, [])
            with self.fabric.core(tile, copies, leaving, self.plan.stack_bytes):
                program.write(self.fabric, CoreFifos(lhs, rhs, extras, sums, results, arrivals))

    def _receive_sums(self, tile: Tile) -> SSAValue:
        """Join `tile` to the cascade from its west, and give it a private fifo for what comes."""
        fabric = self.fabric
        fabric.add(CascadeFlowOp(fabric.tile(Tile(tile.column - 1, tile.row)), fabric.tile(tile)))
        memory = fabric.memory(routines.flat_sums_type(self.product, self.plan), "arrivals")
        return fabric.fifo(memory, [tile], depth=1)


def _oriented(factor: Factor, across: _T, along_k: _T) -> tuple[_T, _T]:
    """As rows and columns of the factor in DDR."""
    return (across, along_k) if factor.k_contiguous else (along_k, across)
