"""Reads where the operands of an elementwise op or a row reduction keep their elements.

A tile is stored in strips: all the rows of a few columns, then all the rows of the next few.
Operands may differ in the width of their strips. A row-major tile is taken a row at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl import ir
from xdsl.dialects.builtin import FixedBitwidthType, MemRefType
from xdsl.dialects.linalg.ops import GenericOp, ReduceOp
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.utils.hints import isa

from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS
from amdaie_flow.codegen.elementwise.vector_math.packed import LEAST_BITS, Packed, unweave, weave
from amdaie_flow.codegen.elementwise.vector_math.rows import broadcast_rows
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import splat
from amdaie_flow.codegen.llvm.op_table import least_alignment
from amdaie_flow.codegen.llvm.types import type_named
from amdaie_passes.diagnostics import OpError

_ELEMENT_TYPES = ("f32", "bf16", "i32", "i16", "i8")
_GROUP = 16
"""No strip has more columns, and a row operand repeats its strip to fill one."""


@dataclass(frozen=True)
class Block:
    """One trip of the loop computes this. Its lanes run through strips of `lane_width`."""

    rows: int
    columns: int
    lane_width: int
    stored_columns: int | None = None
    """At the ragged end of a row, only this many columns exist."""

    @property
    def lanes(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Strips:
    """An operand's strides count elements, and are 0 where it is the same all along."""

    element_bits: int
    width: int
    strip_stride: int
    row_stride: int

    def block_strides(self, block: Block) -> tuple[int, int]:
        """Return the bytes to the next block across, and to the next block down."""
        down, across = block.rows * self.row_stride, block.columns // self.width * self.strip_stride
        return self._bits(across) // 8, self._bits(down) // 8

    def allows(self, block: Block) -> bool:
        if self.row_stride not in (0, self.width):
            return block.rows == 1
        return self.row_stride == 0 or self._bits(block.rows * self.width) >= LEAST_BITS

    def load(self, builder: Builder, address: Address, block: Block) -> Packed:
        runs = [self._load_strip(builder, at, block) for at in self._strips(address, block)]
        runs = self._restripe(runs, self.width, block.lane_width)
        return weave(runs, runs[0].bits)

    def store(self, lanes: Packed, address: Address, block: Block) -> None:
        if block.stored_columns is not None:
            lanes.store_first(address, block.stored_columns, self.element_bits)
            return
        count = block.columns // block.lane_width
        runs = unweave(lanes, count, lanes.bits // count)
        runs = self._restripe(runs, block.lane_width, self.width)
        for run, at in zip(runs, self._strips(address, block), strict=True):
            run.store(at)

    def _bits(self, elements: int) -> int:
        return elements * self.element_bits

    def _strips(self, address: Address, block: Block) -> list[Address]:
        stride = self._bits(self.strip_stride) // 8
        return [address + strip * stride for strip in range(block.columns // self.width)]

    def _load_strip(self, builder: Builder, address: Address, block: Block) -> Packed:
        bits = self._bits(block.rows * self.width)
        if self.row_stride:
            return Packed.load(builder, address, bits)
        rows = Packed.load(builder, address, min(max(bits, LEAST_BITS), self._bits(_GROUP)))
        if bits <= rows.bits:
            return Packed(builder, rows.values, bits)
        return weave([rows] * (bits // rows.bits), rows.bits)

    def _restripe(self, runs: Sequence[Packed], width: int, new_width: int) -> list[Packed]:
        """Return the same rows, in strips of another width."""
        if new_width < width:
            item_bits = self._bits(new_width)
            return [part for run in runs for part in unweave(run, width // new_width, item_bits)]
        count = new_width // width
        return [
            weave(runs[at : at + count], self._bits(width)) for at in range(0, len(runs), count)
        ]


@dataclass(frozen=True)
class RowValues:
    """This operand is a dense vector with one element for each row."""

    element_bits: int
    width = 1

    def block_strides(self, block: Block) -> tuple[int, int]:
        return 0, block.rows * self.element_bits // 8

    def allows(self, block: Block) -> bool:
        return True

    def load(self, builder: Builder, address: Address, block: Block) -> Packed:
        strip = self.spread(builder, address, block.rows, block.lane_width)
        return weave([strip] * (block.columns // block.lane_width), strip.bits)

    def spread(self, builder: Builder, address: Address, rows: int, width: int) -> Packed:
        """Load the values of `rows` rows, and repeat each `width` times."""
        item, bits = self.element_bits, rows * self.element_bits
        if bits >= LEAST_BITS and address.alignment >= least_alignment(bits // 8):
            return broadcast_rows(Packed.load(builder, address, bits), rows, item, width)
        type = type_named(f"i{item}")
        scalars = (builder.load(type, address + row * item // 8) for row in range(rows))
        runs = [Packed(builder, (splat(builder, each),), width * item) for each in scalars]
        return weave(runs, width * item)


@dataclass(frozen=True)
class Layout:
    """The first operand is a whole tile, and the results come last."""

    rows: int
    columns: int
    operands: tuple[Strips | RowValues, ...]
    is_row_major: bool = False

    @property
    def is_reduction(self) -> bool:
        return isinstance(self.operands[-1], RowValues)

    def load(self, builder: Builder, addresses: Sequence[Address], block: Block) -> list[Packed]:
        places = zip(self.operands, addresses, strict=True)
        return [operand.load(builder, address, block) for operand, address in places]

    def block_near(self, lanes: int) -> Block | None:
        """Return the largest block of at most `lanes`, or else the smallest."""

        def misfit(block: Block) -> tuple[bool, int]:
            return block.lanes > lanes, abs(block.lanes - lanes)

        return min(self._blocks(), key=misfit, default=None)

    def _blocks(self) -> Iterator[Block]:
        """Yield the blocks that tile it and that every operand can load whole, tallest first."""
        widest, first = max(each.width for each in self.operands), self.operands[0].width
        for rows in (64, 32, 16, 8, 4, 2, 1):
            for columns in (lanes // rows for lanes in LANE_COUNTS if lanes >= rows * widest):
                # Accumulators are the costliest to shuffle, so lanes follow them if they can.
                block = Block(rows, columns, first if rows * first >= _GROUP else widest)
                tiles = self.rows % rows == 0 and self.columns % columns == 0
                if tiles and all(operand.allows(block) for operand in self.operands):
                    yield block


def body_of(op: ir.Operation) -> ir.Block:
    return op.regions[0].block


def read_layout(op: GenericOp | ReduceOp) -> Layout:
    maps, types = _maps(op), [_memref_type(op, index) for index in range(len(op.operands))]
    shape, inputs = types[0].get_shape(), len(op.inputs) if isinstance(op, GenericOp) else 1
    size, identity = math.prod(shape), AffineMap.identity(len(shape))
    if all(each == identity for each in maps) and all(map(_is_contiguous, types)):
        flat = tuple(Strips(type.element_type.bitwidth, _GROUP, _GROUP, _GROUP) for type in types)
        if size % _GROUP:
            return Layout(1, size, flat, is_row_major=True)
        return Layout(size // _GROUP, _GROUP, flat)
    is_row_major = len(shape) == 2
    if maps[0] != identity or not (is_row_major or (len(shape) == 3 and _is_width(shape[2]))):
        raise OpError(op, "the first input of an epilogue must be a tile, in strips or row-major")
    operands: list[Strips | RowValues] = []
    for index, (type, each) in enumerate(zip(types, maps, strict=True)):
        operand: Strips | RowValues | None
        if each.results == (AffineExpr.dimension(len(shape) - 2),) and _is_contiguous(type):
            operand = RowValues(type.element_type.bitwidth)
        else:
            operand = _read_rows(type, each) if is_row_major else _read_strips(type, each, *shape)
        if operand is None or (index >= inputs and not _can_store(operand, operands[inputs:])):
            raise OpError(op, f"operand {index} of the epilogue has no layout that cores can use")
        operands.append(operand)
    return Layout(shape[-2], size // shape[-2], tuple(operands), is_row_major)


def _maps(op: GenericOp | ReduceOp) -> list[AffineMap]:
    if isinstance(op, GenericOp):
        return [attribute.data for attribute in op.indexing_maps]
    rank = _memref_type(op, 0).get_num_dims()
    kept = (axis for axis in range(rank) if axis not in op.dimensions.get_values())
    return [AffineMap.identity(rank), AffineMap(rank, 0, tuple(map(AffineExpr.dimension, kept)))]


def _memref_type(op: ir.Operation, index: int) -> MemRefType[FixedBitwidthType]:
    type = op.operands[index].type
    if not isa(type, MemRefType[FixedBitwidthType]) or not type.has_static_shape():
        raise OpError(op, f"operand {index} of the epilogue must be a memref of static shape")
    if str(type.element_type) not in _ELEMENT_TYPES:
        raise OpError(op, f"an epilogue cannot load or store {type.element_type}")
    return type


def _is_contiguous(type: MemRefType[FixedBitwidthType]) -> bool:
    shape, strides = type.get_shape(), type.get_strides()
    return strides is not None and all(
        size == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (size, stride) in enumerate(zip(shape, strides, strict=True))
    )


def _can_store(result: Strips | RowValues, earlier: Sequence[Strips | RowValues]) -> bool:
    """The results must all be tiles, or all be reductions."""
    is_whole = isinstance(result, RowValues) or 0 not in (result.strip_stride, result.row_stride)
    return is_whole and all(type(each) is type(result) for each in earlier)


def _read_rows(type: MemRefType[FixedBitwidthType], indexing: AffineMap) -> Strips | None:
    """Return None unless the operand is one row, or a tile whose rows all start a vector."""
    bits, strides = type.element_type.bitwidth, type.get_strides()
    if indexing.results == (AffineExpr.dimension(1),) and _is_contiguous(type):
        return Strips(bits, _GROUP, _GROUP, 0)
    if indexing != AffineMap.identity(2) or strides is None or strides[1] != 1:
        return None
    pitch = strides[0] if type.get_shape()[0] > 1 else _GROUP
    return (
        Strips(bits, _GROUP, _GROUP, pitch) if pitch is not None and pitch % _GROUP == 0 else None
    )


def _is_width(width: int) -> bool:
    return width > 0 and _GROUP % width == 0


def _read_strips(
    type: MemRefType[FixedBitwidthType], indexing: AffineMap, count: int, rows: int, width: int
) -> Strips | None:
    """Return None unless the operand is a full tile, a row or a column."""
    bits, shape = type.element_type.bitwidth, type.get_shape()
    own = shape[-1] if shape else 0
    strides = type.get_strides() or ()
    # The strips of a whole tile may lie apart, as they do in some rows of a taller one.
    is_spaced = len(shape) == 3 and shape[1] == rows and tuple(strides[1:]) == (own, 1)
    if not _is_width(own) or count * width % own or not (is_spaced or _is_contiguous(type)):
        return None
    strip, row, column = (AffineExpr.dimension(axis) for axis in range(3))
    across, repeats = strip * width + column, _GROUP // own
    kinds = (
        (
            (count * width // own, rows, own),
            (across // own, row, across % own),
            Strips(bits, own, (is_spaced and strides[0]) or rows * own, own),
        ),
        (
            (count * width // own, repeats, own),
            (across // own, row % repeats, across % own),
            Strips(bits, own, _GROUP, 0),
        ),
        ((rows, width), (row, column), Strips(bits, width, 0, width)),
    )
    # Maps can be spelled in many ways, so compare their values along each axis.
    points = [(s, 0, c) for s in range(count) for c in range(width)]
    points += [(count - 1, i, width - 1) for i in range(rows)]
    for kind_shape, results, strips in kinds:
        expected = AffineMap(3, 0, results)
        if shape == kind_shape and all(
            indexing.eval(p, []) == expected.eval(p, []) for p in points
        ):
            return strips
    return None
