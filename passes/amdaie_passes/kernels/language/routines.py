"""The cores call these functions, besides those of the tile builder."""

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IntegerAttr, i8, i32
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, type_of
from amdaie_passes.kernels.language.terms import constant_op


def fill_with_constant(writer: Writer, target: SSAValue, *, bits: str) -> None:
    """The number comes as text, which tells 0 from -0 and is equal to itself if it is NaN."""
    constant = constant_op(float(bits), type_of(target).element_type)
    writer.add(FillOp([writer.value(constant)], [target], []))


def fill_with_size(writer: Writer, target: SSAValue, size: SSAValue) -> None:
    writer.add(FillOp([writer.value(arith.IndexCastOp(size, i32))], [target], []))


def fill_with_first(writer: Writer, target: SSAValue, source: SSAValue) -> None:
    first = writer.value(memref.LoadOp.get(source, [writer.index(0)]))
    writer.add(FillOp([first], [target], []))


def mask(writer: Writer, target: SSAValue, count: SSAValue) -> None:
    """Set the first `count` elements to 1, and the others to 0."""
    one, zero = (writer.value(arith.ConstantOp(IntegerAttr(number, i8))) for number in (1, 0))
    writer.add(FillOp([one], [target], []))
    with writer.loop(writer.maximum(count, 0), type_of(target).element_count()) as place:
        writer.add(memref.StoreOp.get(zero, target, [place]))
