"""How an attention's queries reach the cores, and its results leave them.

The stages that hold the same queries form a chain along a row of the array. The queries are
broadcast to it, and partial results move down its cascade to the last stage, which sends them out.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from amdaie_passes.distribute.attention.array import Array, End, Ends, in_strips
from amdaie_passes.distribute.attention.core import CoreProgram, Workspace, workspaces
from amdaie_passes.distribute.attention.kernel import KeyOperand
from amdaie_passes.distribute.attention.keys import ArrivingTiles, Streams
from amdaie_passes.distribute.attention.mask import Mask
from amdaie_passes.distribute.attention.origin import Origin
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.attention.routines import Routines
from amdaie_passes.distribute.attention.sweep import Bounds, Sweep
from amdaie_passes.distribute.fabric import Fabric, part_of
from amdaie_passes.distribute.operand import Operand, StagedOperand, loop_sizes, stage
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.polynomial import Polynomial, product
from amdaie_passes.patterns.slices import Slice


class Dataflow:
    def __init__(self, fabric: Fabric, routines: Routines) -> None:
        tiles, attention = routines.tiles, routines.tiles.attention
        self._fabric, self._routines, self._tiles = fabric, routines, tiles
        self._attention, self._plan = attention, tiles.plan
        self._array = array = Array(fabric, attention.target, tiles.plan)
        self._sizes = sizes = loop_sizes(fabric, attention.operands)
        self._queries = self._stage(attention.query, attention.key)
        self._keys = Streams(array, tiles, attention.key, sizes)
        self._values = Streams(array, tiles, attention.value, sizes)
        self._mask = attention.mask and Mask(array, tiles, attention.mask, sizes)
        self._results = self._stage(attention.result, attention.value)

    def write(self, cycles_per_pass: int, cycles_per_key: int) -> None:
        attention, plan, fabric = self._attention, self._plan, self._fabric
        key_count = self._sizes[attention.keys[0]]
        query_count = product(self._sizes[loop] for loop in attention.queries)
        bounds = Bounds.of(attention, query_count, key_count).as_parameters(fabric)
        self._array.join_stages()
        counts = [*map(fabric.count, self._results.sizes, plan.block)]
        cycles = Polynomial.of(key_count) * cycles_per_key + cycles_per_pass
        with fabric.passes(counts, cycles) as passes:
            origin = Origin.of(fabric, plan, passes)
            sweeps = [Sweep.of(fabric, plan, bounds, origin.query_of(t)) for t in range(plan.teams)]
            queries = self._send_queries(origin)
            for team, sweep in enumerate(sweeps):
                self._fetch_keys(team, origin, sweep)
            inputs = [self._keys.broadcast(), self._values.broadcast(), queries]
            inputs += [self._mask.deal()] if self._mask else []
            joined, results = self._join_results()
            for seat, space in workspaces(self._array, self._tiles).items():
                ends = [each[seat] for each in inputs]
                self._write_core(seat, space, sweeps[seat.team], ends, results.get(seat))
            target = self._in_host(self._results, origin, attention.value.width)
            fabric.copy(self._results.fifo, target, joined, fabric.slice(*part_of(joined)))

    def _fetch_keys(self, team: int, origin: Origin, sweep: Sweep) -> None:
        attention, plan, fabric = self._attention, self._plan, self._fabric
        if attention.has_fixed_keys:
            # The same steps as constants, since a chain of packets has to know them.
            steps = ceil_div(attention.size(attention.keys), plan.keys_per_step)
            sweep = replace(sweep, first=0, stop=steps)
        with sweep.runs(fabric, plan) if self._mask else nullcontext(sweep) as run:
            if self._mask:
                self._mask.fetch(origin, run.first_key)
            with fabric.loop(run.first, run.stop, "step") as step:
                self._keys.fetch(team, origin, run.key_at(step, plan))
                self._values.fetch(team, origin, run.key_at(step, plan))

    def _write_core(
        self, seat: Seat, space: Workspace, sweep: Sweep, inputs: Sequence[End], result: End | None
    ) -> None:
        fabric, (key, value, queries, *masks) = self._fabric, inputs
        copies = [end.copy for end in inputs], [result.copy] if result else []
        with fabric.core(self._array.tile(seat), *copies, self._tiles.stack_bytes):
            core = CoreProgram(fabric, self._routines, seat, space, queries.read)
            with sweep.runs(fabric, self._plan) if masks else nullcontext(sweep) as run:
                core.attend(run, ArrivingTiles(key, value), *(end.read(fabric) for end in masks))
            core.finish(result.fifo if result else None)

    def _stage(self, rows: Operand, like: KeyOperand) -> StagedOperand:
        """Queries are as wide as keys, and results as values."""
        groups = [*self._attention.row_groups, (like.width_loop,)]
        return stage(self._fabric, rows, groups, [*self._plan.block, like.width], self._sizes)

    def _in_host(self, staged: StagedOperand, origin: Origin, width: int) -> Slice:
        return self._fabric.slice(
            *origin.chains_in(staged),
            (0, self._plan.m, staged.strides[-2]),
            (origin.start_in(staged), width, 1),
        )

    def _send_queries(self, origin: Origin) -> Ends:
        fabric, plan, chunk = self._fabric, self._plan, self._tiles.query_chunk
        shape = (plan.chains, plan.m, chunk.columns)
        fifo = self._array.in_memory_tiles(bf16, shape, "queries")
        source = self._in_host(self._queries, origin, chunk.columns)
        fabric.copy(fifo, fabric.slice(*part_of(fifo)), self._queries.fifo, source)
        walk = [(0, plan.m // chunk.rows, chunk.rows * chunk.columns), *in_strips(chunk)]
        chains = {seat: plan.chain_of(seat) for seat in plan.seats}
        return self._array.deal(fifo, chains, walk, self._tiles.queries, "queries")

    def _join_results(self) -> tuple[SSAValue, Ends]:
        """The first dimension of the buffer counts the columns that hold last stages."""
        fabric, plan, tile = self._fabric, self._plan, self._tiles.result
        whole = tile._replace(columns=self._attention.value.width)
        columns = plan.chains // plan.rows
        shape = (columns, plan.rows, plan.m, whole.columns)
        joined = self._array.in_memory_tiles(tile.element, shape, "results")
        memory, ends = fabric.memory(tile.type, "results"), {}
        for seat in plan.seats[plan.stages - 1 :: plan.stages]:
            fifo = fabric.fifo(memory, [self._array.tile(seat)])
            place = part_of(joined, *divmod(plan.chain_of(seat), plan.rows))[:2]
            target = fabric.slice(*place, *in_strips(whole))
            ends[seat] = End(fifo, fabric.copy(joined, target, fifo, Slice()))
        return joined, ends
