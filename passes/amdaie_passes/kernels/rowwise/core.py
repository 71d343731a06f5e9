"""What a core does: it copies objects into its tiles, runs the steps, and copies results out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import i16, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.kernels.rowwise import pairs
from amdaie_passes.kernels.rowwise.body import Slot, Stage, Step
from amdaie_passes.kernels.rowwise.kernel import View
from amdaie_passes.kernels.rowwise.nest import Nest
from amdaie_passes.kernels.rowwise.plan import RowTile
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Buffer, Core


class CoreProgram(Nest):
    def __init__(self, core: Core, tile: RowTile, blocks: Number) -> None:
        super().__init__(core, tile)
        self._core, self._count, self._scratch = core, blocks, core.private("scratch")
        self._offsets = dict(zip(tile.buffers, tile.offsets(), strict=False))
        self._held = {slot: self._buffer(slot) for slot in tile.buffers}

    def _blocks(self) -> Iterator[None]:
        with self._core.loop(0, self._count, "block"):
            yield

    def _move(self, run: Sequence[View], span: Number, is_result: bool = False) -> None:
        tile, view = self._tile, run[0]
        first, last = (self._offsets[next(iter(each.slots))] for each in (view, run[-1]))
        apart = (last - first) // max(1, len(run) - 1)
        with self._core.repeat(len(run)) as member, self._core.repeat(tile.objects(view)) as number:
            copy = self._copy_words if view.is_paired_in_words else self._copy_elements
            copy(view, Polynomial.of(member) * apart, Polynomial.of(number), is_result)

    def _copy_elements(
        self, view: View, shift: Number, number: Polynomial, is_result: bool
    ) -> None:
        """Copy between the next object and the tiles that lie `shift` bytes past the view's."""
        core, tile, element = self._core, self._tile, view.operand.type.element_type
        shape = (tile.held_rows(view), tile.object_columns(view)) if view.row else (1, tile.rows)
        strides, moved = (
            (shape[1] * view.interleaved, view.interleaved),
            self._next(element, is_result),
        )
        for slot, index in view.slots.items():
            inner = core.slice(self._buffer(slot, shift), shape, (tile.pitch, 1), number * shape[1])
            outer = core.slice(moved, shape, strides, index)
            core.copy(*((inner, outer) if is_result else (outer, inner)))

    def _copy_words(self, view: View, shift: Number, number: Polynomial, is_result: bool) -> None:
        """Vectors part pairs, or join them, if each pair is a word."""
        core, tile = self._core, self._tile
        shape = tile.held_rows(view), tile.object_columns(view)
        words = core.slice(self._next(i32, is_result), shape, (shape[1], 1), 0)
        halves = [
            (
                index,
                core.slice(
                    self._buffer(slot, shift, i16), shape, (tile.pitch, 1), number * shape[1]
                ),
            )
            for slot, index in sorted(view.slots.items(), key=lambda item: item[1])
        ]
        if is_result:
            core.map("join", pairs.word_of_halves(), [half for _, half in halves], words)
        for index, half in () if is_result else halves:
            core.map("part", pairs.half_of_word(index), [words], half)

    def _next(self, element: Attribute, is_result: bool) -> SSAValue:
        unit = Buffer("object", element, (1,)).bytes
        whole = Buffer("object", element, (self._tile.object_bytes // unit,)).type
        return self._core.write("results", whole) if is_result else self._core.read("inputs", whole)

    def _buffer(self, slot: Slot, shift: Number = 0, element: Attribute | None = None) -> SSAValue:
        buffer, offset = self._tile.buffers[slot], Polynomial.of(shift) + self._offsets[slot]
        buffer = replace(buffer, element=element or buffer.element)
        return self._core.view(self._scratch, buffer.type, offset, buffer.name)

    def _begin(self, stage: Stage) -> None:
        for step in stage.per_row:
            inputs = [self._held[slot] for slot in step.inputs]
            self._core.map("per_row", step.scalar, inputs, self._held[step.result])
        for step in stage.steps:
            if step.start is not None:
                self._core.fill(self._held[step.result], step.start)

    def _compute(self, steps: Sequence[Step], columns: int) -> None:
        for step in steps:
            slots = dict.fromkeys([*step.inputs, step.result])
            parts = {slot: self._corner(self._held[slot], columns) for slot in slots}
            name = "rows" if step.start is None else "reduce_rows"
            inputs = [parts[slot] for slot in step.inputs]
            self._core.map(name, step.scalar, inputs, parts[step.result])

    def _corner(self, held: SSAValue, columns: int) -> SSAValue:
        tile = self._tile
        if type_of(held).get_num_dims() == 1:
            return self._core.slice(held, [tile.rows], [1], 0)
        pitch = tile.pitch if type_of(held).get_shape()[0] == tile.rows else 0
        return self._core.slice(held, [tile.rows, columns], [pitch, 1], 0)
