"""An attention's mask. Each core gets its own tiles, those for a run of steps at a time."""

from collections.abc import Mapping

from xdsl.ir import SSAValue

from amdaie_passes.distribute.attention.array import Array, Ends, in_strips
from amdaie_passes.distribute.attention.origin import Origin
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.fabric import part_of
from amdaie_passes.distribute.operand import Operand, StagedOperand, stage
from amdaie_passes.patterns.polynomial import Index, Polynomial


class Mask:
    """Made before the loop over the passes; `fetch` and `deal` are written inside it."""

    def __init__(
        self, array: Array, tiles: Tiles, operand: Operand, sizes: Mapping[int, Index]
    ) -> None:
        self._array, self._tiles, self._fabric, self._plan = array, tiles, array.fabric, array.plan
        self._rows = array.plan.m if tiles.attention.mask_has_rows else 1
        self._staged = self._stage(operand, sizes)
        shape = (self._plan.cores, self._plan.mask_steps, self._rows, self._plan.n)
        self._fifo: SSAValue = array.in_memory_tiles(tiles.mask.element, shape, "mask")

    def fetch(self, origin: Origin, first_key: Polynomial) -> None:
        fabric, plan, staged = self._fabric, self._plan, self._staged
        source = fabric.slice(
            *origin.chains_in(staged),
            (0, plan.stages, plan.n),
            (0, plan.mask_steps, plan.keys_per_step),
            (0, self._rows, staged.strides[-2]),
            (origin.start_in(staged) + first_key, plan.n, 1),
        )
        fabric.copy(self._fifo, fabric.slice(*part_of(self._fifo)), staged.fifo, source)

    def deal(self) -> Ends:
        plan = self._plan
        strips = in_strips(self._tiles.mask, row_stride=plan.n if self._rows > 1 else 0)
        walk = [(0, plan.mask_steps, self._rows * plan.n), *strips]
        parts = {seat: number for number, seat in enumerate(plan.seats)}
        return self._array.deal(self._fifo, parts, walk, self._tiles.masks, "masks")

    def _stage(self, operand: Operand, sizes: Mapping[int, Index]) -> StagedOperand:
        """With stride 0 where it does not vary, except along the keys."""
        attention, plan = self._tiles.attention, self._plan
        groups = [group if operand.varies_with(group) else () for group in attention.row_groups]
        multiples = [step if group else 1 for group, step in zip(groups, plan.block, strict=True)]
        groups.append(attention.keys)
        multiples.append(plan.mask_steps * plan.keys_per_step)
        staged = stage(self._fabric, operand, groups, multiples, sizes)
        strides = [s * bool(group) for s, group in zip(staged.strides, groups, strict=True)]
        return StagedOperand(staged.fifo, staged.sizes, strides)
