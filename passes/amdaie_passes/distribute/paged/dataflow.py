"""The fifos, the cores and the passes of a paged attention.

Each stage has two streams, broadcast to its cores. One brings the cache, still packed. The other
brings what is bf16: the queries, and the chunk's keys and values.
"""

from math import ceil

from xdsl.dialects.builtin import MemRefType, bf16, i8
from xdsl.ir import SSAValue

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level, ParameterOp
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.distribute.attention.array import Array, End, in_strips
from amdaie_passes.distribute.attention.core import workspaces
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.fabric import Fabric, part_of
from amdaie_passes.distribute.paged.arithmetic import quotient
from amdaie_passes.distribute.paged.core import HEADER, Fifos, PagedCore
from amdaie_passes.distribute.paged.plan import PACKED_DEPTH, PagedPlan
from amdaie_passes.distribute.paged.routines import PagedRoutines
from amdaie_passes.distribute.paged.sequence import Batch
from amdaie_passes.distribute.paged.transfers import Streams, Transfers
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.target.attention_costs import attention_costs, unpack_cycles

_L2_DEPTH = 4
"""Enough to keep DDR busy while the cores are between passes."""
_FETCH_CYCLES = 130
"""For each key of a stage: the firmware's time for four tasks, at the smallest page size."""


class Dataflow:
    def __init__(self, fabric: Fabric, plan: PagedPlan, routines: PagedRoutines) -> None:
        self._fabric, self._plan, self._routines, self._tiles = fabric, plan, routines, plan.tiles
        self._array = Array(fabric, plan.kernel.attention.target, plan.cores)

    def write(self) -> None:
        fabric, plan, array = self._fabric, self._plan, self._array
        geometry = plan.kernel.geometry
        batch = Batch(fabric, plan.kernel)
        is_one_sequence = plan.kernel.op.query_starts is None
        tokens = fabric.value(ParameterOp(fabric.index(batch.tokens))) if is_one_sequence else None
        array.join_stages()
        heads = map(Polynomial.of, (geometry.key_heads, geometry.group // plan.heads))
        with fabric.passes([batch.sequences, *heads], self._longest_pass(batch)) as pass_:
            packed_l2, packed = self._packed_streams()
            dense_l2, dense = self._dense_streams()
            results_l2, results = self._join_results()
            private = [
                array.private(HEADER, "header"),
                array.private(_bytes_of(self._tiles.queries), "queries"),
                array.private(_bytes_of(self._tiles.query_chunk.type), "unpacked"),
            ]
            for seat, space in workspaces(array, self._tiles).items():
                header, queries, unpacked = (each[seat] for each in private)
                result = results.get(seat)
                fifos = Fifos(packed[seat], dense[seat], result, header, queries, unpacked, space)
                inputs = [fifos.packed.copy, fifos.dense.copy]
                outputs = [result.copy] if result else []
                with fabric.core(array.tile(seat), inputs, outputs, plan.stack_bytes):
                    PagedCore(fabric, plan, self._routines, seat, fifos).write(pass_[1], tokens)
            Transfers(fabric, plan, batch, Streams(packed_l2, dense_l2, results_l2), pass_).write()

    def _longest_pass(self, batch: Batch) -> Polynomial:
        """Modelled cycles if one sequence has all the tokens, and a full row of the table."""
        attention, cores = self._plan.kernel.attention, self._plan.cores
        costs = attention_costs(attention.target, fast=attention.is_fast)
        width = attention.key.width
        step = 2 * costs.product.on(cores.m, width, cores.n) + costs.step.on(cores.m, cores.n)
        step += sum(unpack_cycles(s.format.bits, cores.n, width) for s in self._plan.packed.sides)
        per_key = max(ceil(step / cores.keys_per_step), _FETCH_CYCLES)
        rounds = quotient(self._fabric, batch.tokens, self._plan.queries) + 1
        return rounds * (batch.capacity + batch.tokens + cores.keys_per_step) * per_key

    def _packed_streams(self) -> tuple[list[SSAValue], dict[Seat, End]]:
        tile, fifos = self._plan.packed, []
        ends: dict[Seat, End] = {}
        for stage in range(self._plan.cores.stages):
            fifos.append(self._array.in_memory_tiles(i8, (1, tile.bytes), "packed", _L2_DEPTH))
            parts, walk = dict.fromkeys(self._plan.seats_of(stage), 0), [(0, tile.bytes, 1)]
            ends.update(self._array.deal(fifos[-1], parts, walk, tile.type, "packed", PACKED_DEPTH))
        return fifos, ends

    def _dense_streams(self) -> tuple[list[SSAValue], dict[Seat, End]]:
        tile, fifos = self._tiles.query_chunk, []
        ends: dict[Seat, End] = {}
        for stage in range(self._plan.cores.stages):
            shape = (1, tile.rows, tile.columns)
            fifos.append(self._array.in_memory_tiles(bf16, shape, "dense", _L2_DEPTH))
            parts = dict.fromkeys(self._plan.seats_of(stage), 0)
            ends.update(self._array.deal(fifos[-1], parts, in_strips(tile), tile.type, "dense"))
        return fifos, ends

    def _join_results(self) -> tuple[list[SSAValue], dict[Seat, End]]:
        """The last stages of one column share a buffer."""
        fabric, cores, tile = self._fabric, self._plan.cores, self._tiles.result
        whole = tile._replace(columns=self._plan.kernel.geometry.width)
        memory, last = fabric.memory(tile.type, "results"), self._plan.seats_of(cores.stages - 1)
        fifos, ends = [], {}
        for first in range(0, len(last), cores.rows):
            seats = last[first : first + cores.rows]
            shape = (len(seats), whole.rows, whole.columns)
            joined = self._array.in_memory_tiles(tile.element, shape, "results")
            for row, seat in enumerate(seats):
                fifo = fabric.fifo(memory, [self._array.tile(seat)])
                target = fabric.slice(part_of(joined, row)[0], *in_strips(whole))
                ends[seat] = End(fifo, fabric.copy(joined, target, fifo, Slice()))
                fifos.append(joined)
        return fifos, ends


def _bytes_of(tile: MemRefType) -> MemRefType:
    return memref_type(i8, [total_bytes(tile)], Level.L1)
