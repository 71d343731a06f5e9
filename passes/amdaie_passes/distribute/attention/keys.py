"""Keys and values that are plain matrices in the host's memory, and their mask.

Each stage of each key head has a stream of K and a stream of V, broadcast to the cores that share
them. A mask has a tile for each core in each step; plans for one have a single team.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import bf16
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer
from amdaie_passes.distribute.attention.array import Array, End, Ends, in_strips
from amdaie_passes.distribute.attention.kernel import KeyOperand
from amdaie_passes.distribute.attention.origin import Origin
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.attention.sweep import Bounds, Sweep
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.fabric import part_of
from amdaie_passes.distribute.operand import Operand, StagedOperand, stage
from amdaie_passes.patterns.polynomial import Index, Polynomial

_L2_DEPTH = 4
"""Tiles in a memory tile: enough to keep DDR busy while the cores are between passes."""


@dataclass(frozen=True)
class ArrivingTiles:
    """One core's ends of the streams."""

    key: End
    value: End
    mask: Sequence[End]

    def keys(self, writer: Writer, bounds: Bounds) -> SSAValue:
        return self.key.read(writer)

    def masks(self, writer: Writer) -> Sequence[SSAValue]:
        return [end.read(writer) for end in self.mask]

    def values(self, writer: Writer) -> SSAValue:
        return self.value.read(writer)


class DenseKeys:
    """Made before the loop over the passes; `send` is written inside it."""

    def __init__(self, array: Array, tiles: Tiles, sizes: Mapping[int, Index]) -> None:
        self._array, self._tiles, self._sizes = array, tiles, sizes
        self._fabric, self._plan, self._attention = array.fabric, array.plan, tiles.attention
        self._key = self._stage(self._attention.key)
        self._value = self._stage(self._attention.value)
        self._mask = self._attention.mask and self._stage_mask(self._attention.mask)

    def send(self, origin: Origin, team: int, sweep: Sweep) -> Mapping[Seat, ArrivingTiles]:
        attention, plan = self._attention, self._plan
        steps: tuple[Index, Index] = (sweep.first, sweep.stop)
        if attention.band is None and isinstance(count := self._sizes[attention.keys[0]], int):
            # The same steps, as constants: a chain of packets has to know them.
            steps = (0, -(-count // plan.keys_per_step))
        with self._fabric.loop(*steps, "step") as step:
            first_key = Polynomial.of(step) * plan.keys_per_step
            keys = self._fetch(attention.key, self._key, origin, first_key, "keys")
            masks = [self._fetch_mask(self._mask, origin, first_key)] if self._mask else []
            values = self._fetch(attention.value, self._value, origin, first_key, "values")
        seats = [seat for seat in plan.seats if seat.team == team]
        key_ends = self._broadcast(attention.key, keys, seats, "keys")
        value_ends = self._broadcast(attention.value, values, seats, "values")
        mask_ends = [self._deal_mask(mask) for mask in masks]
        return {
            seat: ArrivingTiles(key_ends[seat], value_ends[seat], [e[seat] for e in mask_ends])
            for seat in seats
        }

    # K and V.

    def _stage(self, operand: KeyOperand) -> StagedOperand:
        attention, plan = self._attention, self._plan
        matrix = [(attention.keys, plan.keys_per_step), ((operand.width_loop,), operand.width)]
        if operand.is_transposed:
            matrix.reverse()
        heads = [(attention.batches, 1), (attention.key_heads, plan.key_heads)]
        groups, multiples = zip(*heads, *matrix, strict=True)
        return stage(self._fabric, operand.operand, groups, multiples, self._sizes)

    def _fetch(
        self,
        operand: KeyOperand,
        staged: StagedOperand,
        origin: Origin,
        first_key: Polynomial,
        name: str,
    ) -> SSAValue:
        fabric, plan, tile = self._fabric, self._plan, self._tiles.of(operand)
        shape = (plan.key_heads * plan.stages, tile.rows, tile.columns)
        fifo = self._array.in_memory_tiles(bf16, shape, name, _L2_DEPTH)
        batch_stride, head_stride, row_stride, _ = staged.strides
        key_stride = Polynomial.of(1) if operand.is_transposed else row_stride
        source = fabric.slice(
            (origin.key_head, plan.key_heads, head_stride),
            (0, plan.stages, key_stride * plan.n),
            (0, tile.rows, row_stride),
            (origin.batch * batch_stride + first_key * key_stride, tile.columns, 1),
        )
        fabric.copy(fifo, fabric.slice(*part_of(fifo)), staged.fifo, source)
        return fifo

    def _broadcast(
        self, operand: KeyOperand, fifo: SSAValue, seats: Sequence[Seat], name: str
    ) -> Ends:
        plan, tile = self._plan, self._tiles.of(operand)
        streams = {seat: seat.key_head * plan.stages + seat.stage for seat in seats}
        return self._array.deal(fifo, streams, in_strips(tile), tile.type, name, plan.depth)

    # The mask.

    def _stage_mask(self, mask: Operand) -> StagedOperand:
        """With stride 0 where it does not vary, except along the keys."""
        attention, plan = self._attention, self._plan
        groups = [group if mask.varies_with(group) else () for group in attention.row_groups]
        multiples = [step if group else 1 for group, step in zip(groups, plan.block, strict=True)]
        groups.append(attention.keys)
        staged = stage(self._fabric, mask, groups, [*multiples, plan.keys_per_step], self._sizes)
        strides = [s * bool(group) for s, group in zip(staged.strides, groups, strict=True)]
        return StagedOperand(staged.fifo, staged.sizes, strides)

    def _fetch_mask(self, staged: StagedOperand, origin: Origin, first_key: Polynomial) -> SSAValue:
        fabric, plan, tile = self._fabric, self._plan, self._tiles.mask
        assert tile is not None
        rows = plan.m if self._attention.mask_has_rows else 1
        fifo = self._array.in_memory_tiles(tile.element, (plan.cores, rows, plan.n), "mask")
        source = fabric.slice(
            *origin.chains_in(staged),
            (0, plan.stages, plan.n),
            (0, rows, staged.strides[-2]),
            (origin.start_in(staged) + first_key, plan.n, 1),
        )
        fabric.copy(fifo, fabric.slice(*part_of(fifo)), staged.fifo, source)
        return fifo

    def _deal_mask(self, fifo: SSAValue) -> Ends:
        tile = self._tiles.mask
        assert tile is not None
        walk = in_strips(tile, None if self._attention.mask_has_rows else 0)
        parts = {seat: number for number, seat in enumerate(self._plan.seats)}
        return self._array.deal(fifo, parts, walk, tile.type, "mask")
