"""Routines that clear a tile's padding.

An operand may come straight from another kernel. Its padding then holds anything, and zero times a
NaN is no zero.
"""

from math import gcd

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile.routines import zero_of
from amdaie_passes.views import window_type

_VECTOR_BYTES = 16


def clear_columns(writer: Writer, tile: SSAValue, first: SSAValue) -> None:
    """Clear the columns from `first` on, which is not negative."""
    strips, rows, width = type_of(tile).get_shape()
    with writer.when(writer.value(arith.CmpiOp(first, writer.index(strips * width), "slt"))):
        whole = writer.floor_div(Polynomial.of(first) + width - 1, width, "whole")
        with writer.loop(whole, strips, "strip") as strip:
            _clear_run(writer, tile, strip, 0, rows)
        zero = writer.value(arith.ConstantOp(zero_of(type_of(tile).element_type)), "zero")
        with writer.loop(Polynomial.of(first) - (whole - 1) * width, width, "lane") as lane:
            strip = writer.index(whole - 1)
            with writer.loop(0, rows, "row") as row:
                writer.add(memref.StoreOp.get(zero, tile, [strip, row, lane]))


def clear_rows(writer: Writer, tile: SSAValue, first: SSAValue) -> None:
    """Clear the rows from `first` on: one by one up to a whole vector, and then by vectors."""
    strips, rows, width = type_of(tile).get_shape()
    together = gcd(rows, max(1, _VECTOR_BYTES // (width * element_bytes(type_of(tile)))))
    with writer.when(writer.value(arith.CmpiOp(first, writer.index(rows), "slt"))):
        whole = writer.floor_div(Polynomial.of(first) + together - 1, together, "whole")
        single = [(Polynomial.of(first), whole * together, 1)] if together > 1 else []
        runs = [*single, (whole, Polynomial.of(rows // together), together)]
        with writer.loop(0, strips, "strip") as strip:
            for start, stop, count in runs:
                with writer.loop(start, stop) as number:
                    _clear_run(writer, tile, strip, Polynomial.of(number) * count, count)


def _clear_run(writer: Writer, tile: SSAValue, strip: SSAValue, row: Number, rows: int) -> None:
    memory = type_of(tile)
    shape, layout = [1, rows, memory.get_shape()[-1]], window_type(memory).layout
    run = MemRefType(memory.element_type, shape, layout, memory.memory_space)
    view = memref.SubviewOp.get(tile, [strip, writer.index(row), 0], shape, [1] * 3, run)
    zero = writer.value(arith.ConstantOp(zero_of(memory.element_type)), "zero")
    writer.add(FillOp([zero], [writer.value(view)], []))
