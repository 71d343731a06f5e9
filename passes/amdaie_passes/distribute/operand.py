"""A kernel's argument, seen through the loops that index it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, static_layout, type_of
from amdaie_passes.control.layout import BROADCAST, Layout, direct_layout, padded, padded_sizes
from amdaie_passes.dialects.amdaie import FromMemrefOp, ObjectFifoType, StageOp
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.patterns.polynomial import Index, Polynomial

Loops = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    value: SSAValue
    loops: Loops
    """For each axis, the loop that indexes it."""

    @property
    def type(self) -> MemRefType:
        return type_of(self.value)

    @property
    def element_bytes(self) -> int:
        return element_bytes(self.type)

    @property
    def layout(self) -> Layout | None:
        return static_layout(self.type)

    @property
    def contiguous_loop(self) -> int | None:
        """The loop along which elements are neighbours in memory."""
        strides = self.type.get_strides() or ()
        axes = zip(self.loops, self.type.get_shape(), strides, strict=False)
        return next((loop for loop, size, stride in axes if stride == 1 and size != 1), None)

    def varies_with(self, group: Loops) -> bool:
        return any(loop in self.loops for loop in group)

    def axes(self, groups: Sequence[Loops]) -> list[int]:
        loops = (loop for group in groups for loop in group)
        return [self.loops.index(loop) if loop in self.loops else BROADCAST for loop in loops]

    def is_aligned(self, groups: Sequence[Loops], sizes: Mapping[int, int]) -> bool:
        """Whether DMAs can read it in place, given whole tiles. Hopes for the best if unsure."""
        if self.layout is None:
            return True
        view = self.layout.select(self.axes(groups), [sizes[i] for group in groups for i in group])
        counts = [len(group) for group in groups]
        return direct_layout(view, self.element_bytes, counts, [1] * len(groups)) is not None


@dataclass(frozen=True)
class StagedOperand:
    """An operand in the host's memory as the DMAs see it: whole tiles, with contiguous rows."""

    fifo: SSAValue
    sizes: Sequence[Polynomial]
    strides: Sequence[Polynomial]


def loop_sizes(writer: Writer, operands: Sequence[Operand]) -> dict[int, Index]:
    """Each loop's size: a literal if any operand's type has it."""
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


def stage(
    writer: Writer,
    operand: Operand,
    groups: Sequence[Loops],
    multiples: Sequence[int],
    loop_sizes: Mapping[int, Index],
) -> StagedOperand:
    """Collapse each group of loops into a dimension, padded to its multiple."""
    axes, counts = operand.axes(groups), [len(group) for group in groups]
    sizes = [loop_sizes[loop] for group in groups for loop in group]
    known = [size for size in sizes if isinstance(size, int)]
    if operand.layout is not None and len(known) == len(sizes):
        view = operand.layout.select(axes, known)
        layout = direct_layout(view, operand.element_bytes, counts, multiples)
        staged = _static_type(
            operand, layout or Layout.contiguous(padded_sizes(view, counts, multiples))
        )
    else:
        pairs = zip(groups, multiples, strict=True)
        shape = [_padded_size([loop_sizes[i] for i in group], step) for group, step in pairs]
        unknown = StridedLayoutAttr([*[None] * (len(shape) - 1), 1], None)
        staged = MemRefType(operand.type.element_type, shape, unknown)

    value = writer.value(StageOp(operand.value, axes, sizes, counts, multiples, staged), "staged")
    fifo = writer.value(FromMemrefOp(value, [], ObjectFifoType(staged)), "host")
    return StagedOperand(fifo, *_sizes_and_strides(writer, value))


def _static_type(operand: Operand, layout: Layout) -> MemRefType:
    is_plain = layout == Layout.contiguous(layout.sizes)
    strided = NoneAttr() if is_plain else StridedLayoutAttr(layout.strides, layout.offset)
    return MemRefType(operand.type.element_type, layout.sizes, strided)


def _padded_size(factors: Sequence[Index], multiple: int) -> int:
    known = [factor for factor in factors if isinstance(factor, int)]
    return padded(prod(known), multiple) if len(known) == len(factors) else DYNAMIC_INDEX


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
