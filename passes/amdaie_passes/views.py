"""View part of a buffer in a core's memory."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, type_of
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.strided import row_major_strides


def reshaped(writer: Writer, whole: SSAValue, shape: Sequence[int]) -> SSAValue:
    flat = type_of(whole)
    if flat.get_shape() == tuple(shape) and isinstance(flat.layout, StridedLayoutAttr):
        return whole
    view = MemRefType(flat.element_type, shape, memory_space=flat.memory_space)
    cast = memref.ReinterpretCastOp.from_dynamic(whole, [0], shape, row_major_strides(shape), view)
    return writer.value(cast, whole.name_hint)


def view_of(whole: SSAValue, run: MemRefType, builder: Builder) -> SSAValue:
    """View `whole` as the contiguous `run`, whose type holds its offset."""
    if whole.type == run:
        return whole
    shape, offsets = run.get_shape(), [run.get_offset() or 0]
    cast = memref.ReinterpretCastOp.from_dynamic(
        whole, offsets, shape, row_major_strides(shape), run
    )
    return SSAValue.get(builder.insert(cast))


def window_type(part: MemRefType) -> MemRefType:
    """Return the type of `part` when it lies anywhere in a larger buffer."""
    layout = StridedLayoutAttr(row_major_strides(part.get_shape()), None)
    return MemRefType(part.element_type, part.shape, layout, part.memory_space)


def window(writer: Writer, whole: SSAValue, part: MemRefType, offset: Polynomial) -> SSAValue:
    """View the elements of `whole` from `offset` on, in the shape of `part`."""
    shape, start = part.get_shape(), writer.index(offset)
    return writer.value(
        memref.ReinterpretCastOp.from_dynamic(
            whole, [start], shape, row_major_strides(shape), window_type(part)
        ),
        "part",
    )
