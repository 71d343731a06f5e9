"""Multiplies a vector by blocks of codes, without making their weights.

A block's scale comes out of its sum. So one loop sums code * x, and x alone, over each slab. A
second loop applies each block's scales and offsets to those sums.
"""

from functools import reduce
from operator import add
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.vector_math.floats import (
    LANE_WISE_FLOATS,
    Floats,
    dot,
    float_adder,
)
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop, variable_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat, split, transpose, widen
from amdaie_flow.codegen.llvm.routine import LoopHints
from amdaie_flow.codegen.llvm.types import BF16, F32, I16, I32, Value, bytes_of, constant
from amdaie_flow.codegen.matmul.accumulator import load_accumulator, store_accumulator
from amdaie_flow.codegen.weights import codes
from amdaie_flow.codegen.weights.codes import LOAD_BYTES, ROWS_PER_LOAD
from amdaie_flow.codegen.weights.piece import Piece, Position
from amdaie_passes.weight_formats import (
    HEADER_BYTES,
    PARTIAL_BYTES,
    SLAB_BYTES,
    SLAB_COLUMNS,
    SLAB_DEPTH,
    CodeFormat,
    Offset,
)

_SUMS_BYTES = SLAB_COLUMNS * bytes_of(F32)
_PAIR_BYTES = 2 * bytes_of(BF16)
_LEAST_SLABS = 4


class Slabs(NamedTuple):
    """There are `number` of them, in blocks of `per_block` slabs and `block_bytes`."""

    number: Value
    block_bytes: Value
    per_block: Value
    planes: Value


def emit_dot(
    builder: Builder, slabs: Slabs, first: Position, blocks: Address, x: Address, partials: Address
) -> None:
    """A block has 1, 2 or 4 slabs and 1 or 2 planes, so masks and shifts can divide by those."""
    binary, lanes = builder.binary, Lanes(builder, VECTOR_BITS // 16)
    column, period = (binary("mul", each, slabs.per_block) for each in (first.column, first.period))
    last_slab, last_plane = (binary("sub", each, 1) for each in (slabs.per_block, slabs.planes))
    to_next_block = binary("sub", slabs.block_bytes, binary("mul", last_slab, SLAB_BYTES))
    with variable_loop(builder, slabs.number, LoopHints(_LEAST_SLABS, keeps_order=True)) as loop:
        column = Position(first.row, column, period).walked(builder, loop).column
        offset = loop.carry(constant(I32, 0))
        builder.assume_multiple(offset, HEADER_BYTES)
        is_last = builder.compare("eq", binary("and", column, last_slab), last_slab)
        loop.update(
            offset, binary("add", offset, builder.select(is_last, to_next_block, SLAB_BYTES))
        )
        slab = builder.indexed(blocks, offset, 1)
        pairs = builder.indexed(x, binary("lshr", column, last_plane), SLAB_DEPTH * bytes_of(BF16))
        plane = binary("and", column, last_plane)
        totals: list[Value | None] = [None, None]
        (ones,) = Floats.constant(lanes, 1.0).bits.cut()
        for step in range(SLAB_DEPTH // ROWS_PER_LOAD):
            # One splat would have to outlive the interval, so each half of a trip has its own.
            lane = I32 if step < SLAB_DEPTH // ROWS_PER_LOAD // 2 else I16
            high_bytes = codes.high_bytes(builder, plane, lane)
            nibbles = codes.load_nibbles(builder, slab + step * LOAD_BYTES)
            for half, two_rows in enumerate(codes.raised(builder, nibbles, high_bytes)):
                pair = splat(builder, builder.load(I32, pairs + (2 * step + half) * _PAIR_BYTES))
                (factors,) = transpose(builder, [pair], 16, SLAB_COLUMNS, 2)
                totals = [
                    _multiply_add(builder, left, factors, total)
                    for left, total in zip((two_rows, ones), totals, strict=True)
                ]
        results = loop.walk(partials, PARTIAL_BYTES)
        for number, total in enumerate(totals):
            _of_both_rows(builder, total).bits.packed.store(results + number * _SUMS_BYTES)


def _multiply_add(builder: Builder, left: Value, right: Value, total: Value | None) -> Value:
    """aie2 adds the halves' products to the same 16 lanes, and aie2p keeps them apart."""
    verb, start = ("mul", []) if total is None else ("mac", [total])
    name = f"bf.{verb}16" if builder.target.isa == "aie2" else f"I512.I512.ACC1024.bf.{verb}"
    return builder.intrinsic(f"{name}.conf", left, right, *start, LANE_WISE_FLOATS)


def _of_both_rows(builder: Builder, total: Value) -> Floats:
    lanes = Lanes(builder, SLAB_COLUMNS)
    halves = split(builder, total, VECTOR_BITS)
    return reduce(add, (Floats(Ints.of(lanes, 32, [half])) for half in halves))


def emit_gemv(
    builder: Builder,
    piece: Piece[CodeFormat],
    first: Position,
    partials: Address,
    sums: Address,
) -> None:
    """Every trip stores its row's sums, so the loop has no branch at the end of a row."""
    format, lanes = piece.format, Lanes(builder, SLAB_COLUMNS)

    def load(address: Address) -> Floats:
        return Floats(Ints.of(lanes, 32, [load_accumulator(builder, address, F32, lanes.count)]))

    (earlier,) = load(piece.sums_of(builder, sums, first.row)).bits.packed.values
    with counted_loop(builder, piece.size, keeps_order=True) as loop:
        block = loop.walk(piece.blocks, format.block_bytes)
        start = loop.walk(partials, format.slabs * PARTIAL_BYTES)
        slabs = [start + slab * PARTIAL_BYTES for slab in range(format.slabs)]
        of_x = reduce(add, (load(each + _SUMS_BYTES) for each in slabs[:: format.planes])).parts(2)
        scale, offset = (codes.header(builder, format, block, number) for number in (0, 1))
        excesses = [scale.like(codes.excess(format))]
        excesses += [offset] * (format.offset is Offset.ZERO_POINT)
        terms = [(part, excess) for excess in excesses for part in of_x]
        of_codes = dot(terms, reduce(add, map(load, slabs)), subtract=True).parts(2)
        terms = [(part, offset) for part in of_x if format.offset is Offset.MINIMUM]
        (share,) = dot([*terms, *((part, scale) for part in of_codes)]).bits.packed.values

        here, carried = first.walked(builder, loop), loop.carry(earlier)
        name, bits, word = float_adder(lanes, "add")
        addends = (widen(builder, each, bits) for each in (carried, share))
        whole = builder.intrinsic(name, *addends, here.conf(builder, word))
        total = split(builder, whole, VECTOR_BITS)[0]
        store_accumulator(builder, total, piece.sums_of(builder, sums, here.row), F32)
        loop.update(carried, builder.bitcast(total, carried.type))
