"""How an attention's queries reach the cores, and its results leave them.

The stages that hold the same queries form a chain along a row of the array. The queries are
broadcast to it, and partial results move down its cascade to the last stage, which sends them out.
"""

from collections.abc import Mapping

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from amdaie_passes.distribute.attention.array import Array, End, Ends, in_strips
from amdaie_passes.distribute.attention.core import CoreProgram, workspaces
from amdaie_passes.distribute.attention.kernel import KeyOperand
from amdaie_passes.distribute.attention.keys import DenseKeys
from amdaie_passes.distribute.attention.origin import Origin
from amdaie_passes.distribute.attention.routines import Routines
from amdaie_passes.distribute.attention.sweep import Bounds, Sweep
from amdaie_passes.distribute.fabric import Fabric, part_of
from amdaie_passes.distribute.operand import Operand, StagedOperand, loop_sizes, stage
from amdaie_passes.patterns.polynomial import Index, Polynomial, product
from amdaie_passes.patterns.slices import Slice


class Dataflow:
    def __init__(self, fabric: Fabric, routines: Routines) -> None:
        self._fabric, self._routines, self._tiles = fabric, routines, routines.tiles
        self._attention, self._plan = routines.tiles.attention, routines.tiles.plan
        self._array = Array(fabric, self._attention.target, self._plan)

    def write(self, cycles_per_pass: int, cycles_per_key: int) -> None:
        attention, plan, fabric = self._attention, self._plan, self._fabric
        sizes = loop_sizes(fabric, attention.operands)
        staged_queries = self._stage(attention.query, attention.key, sizes)
        keys = DenseKeys(self._array, self._tiles, sizes)
        staged_results = self._stage(attention.result, attention.value, sizes)

        key_count = sizes[attention.keys[0]]
        bounds = Bounds.of(attention, product(sizes[i] for i in attention.queries), key_count)
        bounds = bounds.as_parameters(fabric)
        self._array.join_stages()
        counts = [*map(fabric.count, staged_results.sizes, plan.block)]
        cycles = Polynomial.of(key_count) * cycles_per_key + cycles_per_pass
        with fabric.passes(counts, cycles) as passes:
            origin = Origin.of(fabric, plan, passes)
            sweeps = [Sweep.of(fabric, plan, bounds, origin.query_of(t)) for t in range(plan.teams)]
            queries = self._send_queries(staged_queries, origin)
            arriving = [keys.send(origin, *each) for each in enumerate(sweeps)]
            results_l2, results = self._join_results()
            for seat, space in workspaces(self._array, self._tiles).items():
                tiles, result = arriving[seat.team][seat], results.get(seat)
                inputs = [end.copy for end in (tiles.key, tiles.value, queries[seat], *tiles.mask)]
                outputs = [result.copy] if result else []
                with fabric.core(self._array.tile(seat), inputs, outputs, self._tiles.stack_bytes):
                    core = CoreProgram(fabric, self._routines, seat, space, queries[seat].read)
                    core.attend(sweeps[seat.team], tiles)
                    core.finish(result.fifo if result else None)
            whole = fabric.slice(*part_of(results_l2))
            target = self._in_host(staged_results, origin, attention.value.width)
            fabric.copy(staged_results.fifo, target, results_l2, whole)

    def _stage(self, rows: Operand, like: KeyOperand, sizes: Mapping[int, Index]) -> StagedOperand:
        """Queries are as wide as keys, and results as values."""
        groups = [*self._attention.row_groups, (like.width_loop,)]
        return stage(self._fabric, rows, groups, [*self._plan.block, like.width], sizes)

    def _in_host(self, staged: StagedOperand, origin: Origin, width: int) -> Slice:
        return self._fabric.slice(
            *origin.chains_in(staged),
            (0, self._plan.m, staged.strides[-2]),
            (origin.start_in(staged), width, 1),
        )

    def _send_queries(self, staged: StagedOperand, origin: Origin) -> Ends:
        fabric, plan, chunk = self._fabric, self._plan, self._tiles.query_chunk
        shape = (plan.chains, plan.m, chunk.columns)
        fifo = self._array.in_memory_tiles(bf16, shape, "queries")
        source = self._in_host(staged, origin, chunk.columns)
        fabric.copy(fifo, fabric.slice(*part_of(fifo)), staged.fifo, source)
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
