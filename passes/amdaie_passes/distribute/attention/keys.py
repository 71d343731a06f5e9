"""Keys and values that are plain matrices in the host's memory.

Each stage of each key head has a stream of K and a stream of V, broadcast to the cores that share
them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer
from amdaie_passes.distribute.attention.array import Array, End, Ends, in_strips
from amdaie_passes.distribute.attention.kernel import KeyOperand
from amdaie_passes.distribute.attention.origin import Origin
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.attention.sweep import Bounds
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.fabric import part_of
from amdaie_passes.distribute.operand import stage
from amdaie_passes.patterns.polynomial import Index, Polynomial

L2_DEPTH = 2


@dataclass(frozen=True)
class ArrivingTiles:
    """One core's ends of the streams."""

    key: End
    value: End

    def keys(self, writer: Writer, bounds: Bounds) -> SSAValue:
        return self.key.read(writer)

    def values(self, writer: Writer) -> SSAValue:
        return self.value.read(writer)


class Streams:
    """Of K or of V. Made before the loop over the passes; the rest is written inside it."""

    def __init__(
        self, array: Array, tiles: Tiles, operand: KeyOperand, sizes: Mapping[int, Index]
    ) -> None:
        attention, plan = tiles.attention, array.plan
        self._array, self._operand, self._tile = array, operand, tiles.of(operand)
        self._name = "keys" if operand is attention.key else "values"

        heads = [(attention.batches, 1), (attention.key_heads, plan.key_heads)]
        matrix = [(attention.keys, plan.keys_per_step), ((operand.width_loop,), operand.width)]
        groups, multiples = zip(*heads, *matrix[:: -1 if operand.is_transposed else 1], strict=True)
        self._staged = stage(array.fabric, operand.operand, groups, multiples, sizes)

        shape = (plan.key_heads * plan.stages, self._tile.rows, self._tile.columns)
        self._of_team = [
            array.in_memory_tiles(bf16, shape, self._name, L2_DEPTH) for _ in range(plan.teams)
        ]

    def fetch(self, team: int, origin: Origin, first_key: Polynomial) -> None:
        """The tiles of one step."""
        fabric, plan, fifo = self._array.fabric, self._array.plan, self._of_team[team]
        batch_stride, head_stride, row_stride, _ = self._staged.strides
        key_stride = Polynomial.of(1) if self._operand.is_transposed else row_stride
        source = fabric.slice(
            (origin.key_head, plan.key_heads, head_stride),
            (0, plan.stages, key_stride * plan.n),
            (0, self._tile.rows, row_stride),
            (origin.batch * batch_stride + first_key * key_stride, self._tile.columns, 1),
        )
        fabric.copy(fifo, fabric.slice(*part_of(fifo)), self._staged.fifo, source)

    def broadcast(self) -> Ends:
        plan, walk = self._array.plan, in_strips(self._tile)
        ends: dict[Seat, End] = {}
        for team, fifo in enumerate(self._of_team):
            seats = (seat for seat in plan.seats if seat.team == team)
            parts = {seat: seat.key_head * plan.stages + seat.stage for seat in seats}
            ends |= self._array.deal(fifo, parts, walk, self._tile.type, self._name, plan.depth)
        return ends
