"""A kernel's argument, seen through the loops that index it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from operator import mul
from typing import NamedTuple

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import BlockArgument, SSAValue

from amdaie_passes.building import Writer, static_layout, type_of
from amdaie_passes.control.layout import BROADCAST, direct_layout, padded, padded_sizes, selected
from amdaie_passes.dialects.amdaie import FromMemrefOp, ObjectFifoType, StageOp
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.strided import Pattern, row_major
from amdaie_passes.tile.plan import PerPlan

Loops = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    value: SSAValue
    loops: Loops
    """These loops index its axes, in order."""

    @property
    def type(self) -> MemRefType:
        return type_of(self.value)

    @property
    def element_bytes(self) -> int:
        return element_bytes(self.type)

    @property
    def is_constant(self) -> bool:
        """The host lays a weight out once, so padding or reordering it costs nothing."""
        value, function = self.value, self.value.owner.parent_op()
        if not (isinstance(value, BlockArgument) and isinstance(function, func.FuncOp)):
            return False
        attributes = function.arg_attrs.data[value.index].data if function.arg_attrs else {}
        return "amdaie.constant" in attributes

    @property
    def layout(self) -> Pattern[int] | None:
        return static_layout(self.type)

    @property
    def contiguous_loop(self) -> int | None:
        """Elements are neighbours in memory along this loop."""
        strides = self.type.get_strides() or ()
        axes = zip(self.loops, self.type.get_shape(), strides, strict=False)
        return next((loop for loop, size, stride in axes if stride == 1 and size != 1), None)

    def varies_with(self, group: Loops) -> bool:
        return any(loop in self.loops for loop in group)

    def axes(self, groups: Sequence[Loops]) -> list[int]:
        loops = (loop for group in groups for loop in group)
        return [self.loops.index(loop) if loop in self.loops else BROADCAST for loop in loops]

    def is_aligned(self, groups: Sequence[Loops], sizes: Mapping[int, int]) -> bool:
        """Tell whether DMAs can read whole tiles in place. A dynamic layout counts as aligned."""
        if self.layout is None:
            return True
        view = selected(
            self.layout, self.axes(groups), [sizes[i] for group in groups for i in group]
        )
        counts = [len(group) for group in groups]
        return direct_layout(view, self.element_bytes, counts, [1] * len(groups)) is not None


class HostArray(NamedTuple):
    """An operand in the host's memory as the DMAs see it: whole tiles, with contiguous rows."""

    fifo: SSAValue
    sizes: Sequence[Polynomial]
    strides: Sequence[Polynomial]


class Tiling(NamedTuple):
    """Each group of an operand's loops collapses into a dimension, padded to its multiple."""

    operand: Operand
    groups: Sequence[Loops]
    multiples: Sequence[PerPlan]

    def broadcast(self) -> "Tiling":
        """Leave out the dimensions that the operand does not vary along. They get stride 0."""
        groups = [group if self.operand.varies_with(group) else () for group in self.groups]
        steps = [step if group else 1 for group, step in zip(groups, self.multiples, strict=True)]
        return Tiling(self.operand, groups, steps)

    def stage(
        self, writer: Writer, loop_sizes: Mapping[int, Index], masked: Sequence[int] = ()
    ) -> HostArray:
        """The runtime uses the operand where it lies if it can, and makes a padded copy if not.

        The kernel ignores the padding of the `masked` dimensions, so those need no copy.
        """
        value = self.staged(writer, loop_sizes, masked)
        fifo = writer.value(FromMemrefOp(value, [], ObjectFifoType(type_of(value))), "host")
        padded_shape, strides = _sizes_and_strides(writer, value)
        pairs = zip(self.groups, self.multiples, strict=True)
        moves = [bool(group) or step > 1 for group, step in pairs]
        return HostArray(fifo, padded_shape, [*map(mul, strides, moves)])

    def staged(
        self, writer: Writer, loop_sizes: Mapping[int, Index], masked: Sequence[int] = ()
    ) -> SSAValue:
        """Return the memref that `stage` makes a fifo of."""
        operand, groups, multiples = self
        axes, counts = operand.axes(groups), [len(group) for group in groups]
        sizes = [loop_sizes[loop] for group in groups for loop in group]
        known = [size for size in sizes if isinstance(size, int)]
        if operand.layout is not None and len(known) == len(sizes):
            view = selected(operand.layout, axes, known)
            layout = direct_layout(view, operand.element_bytes, counts, multiples)
            layout = layout or row_major(padded_sizes(view, counts, multiples))
            staged = _static_type(operand, layout)
        else:
            pairs = zip(groups, multiples, strict=True)
            shape = [_padded_size([loop_sizes[i] for i in group], step) for group, step in pairs]
            unknown = StridedLayoutAttr([*[None] * (len(shape) - 1), 1], None)
            staged = MemRefType(operand.type.element_type, shape, unknown)

        op = StageOp(operand.value, axes, sizes, counts, multiples, staged, masked)
        return writer.value(op, "staged")


def loop_sizes(writer: Writer, operands: Sequence[Operand]) -> dict[int, Index]:
    """Return each loop's size, which is a literal if any operand's type has it."""
    sizes: dict[int, Index] = {**static_loop_sizes(operands)}
    for operand in operands:
        for axis, loop in enumerate(operand.loops):
            if loop not in sizes:
                dim = memref.DimOp(operand.value, writer.index(axis))
                sizes[loop] = writer.value(dim, "size")
    return sizes


def static_loop_sizes(operands: Sequence[Operand]) -> dict[int, int]:
    return {
        loop: size
        for operand in operands
        for loop, size in zip(operand.loops, operand.type.get_shape(), strict=True)
        if size != DYNAMIC_INDEX
    }


def _static_type(operand: Operand, layout: Pattern[int]) -> MemRefType:
    is_plain = layout == row_major(layout.sizes)
    strided = NoneAttr() if is_plain else StridedLayoutAttr(layout.strides, layout.offset)
    return MemRefType(operand.type.element_type, layout.sizes, strided)


def _padded_size(sizes: Sequence[Index], multiple: int) -> int:
    known = [size for size in sizes if isinstance(size, int)]
    return padded(prod(known), multiple) if len(known) == len(sizes) else DYNAMIC_INDEX


def _sizes_and_strides(
    writer: Writer, value: SSAValue
) -> tuple[list[Polynomial], list[Polynomial]]:
    sizes = [None if size == DYNAMIC_INDEX else size for size in type_of(value).get_shape()]
    static = [*sizes, *(type_of(value).get_strides() or ())]
    actual: Sequence[Index] = [0] * len(static)
    if None in static:
        metadata = writer.add(memref.ExtractStridedMetaDataOp(value))
        actual = [*metadata.sizes, *metadata.strides]
    merged = [Polynomial.of(a if s is None else s) for s, a in zip(static, actual, strict=True)]
    return merged[: len(sizes)], merged[len(sizes) :]
