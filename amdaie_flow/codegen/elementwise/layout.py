"""Where the operands of a tail keep their elements, and a block of them as lanes.

A tile is stored in strips: all the rows of a few columns, then all the rows of the next few.
Operands may differ in the width of their strips.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects import linalg
from xdsl.dialects.builtin import FixedBitwidthType, MemRefType
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.utils.hints import isa

from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS
from amdaie_flow.codegen.elementwise.vector_math.packed import LEAST_BITS, Packed, unweave, weave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_passes.diagnostics import OpError

_ELEMENT_TYPES = ("f32", "bf16", "i32", "i16", "i8")
_GROUP = 16
"""Elements. No strip is wider, and a row operand repeats its strip to fill one."""


@dataclass(frozen=True)
class Block:
    """What one trip of the loop computes. Its lanes run through strips of `lane_width`."""

    rows: int
    columns: int
    lane_width: int

    @property
    def lanes(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Strips:
    """One operand. Strides count elements, and are 0 where it is the same all along."""

    element_bits: int
    width: int
    strip_stride: int
    row_stride: int

    def block_strides(self, block: Block) -> tuple[int, int]:
        """In bytes, to the next block across and to the next block down."""
        down, across = block.rows * self.row_stride, block.columns // self.width * self.strip_stride
        return self._bits(across) // 8, self._bits(down) // 8

    def allows(self, block: Block) -> bool:
        return self.row_stride == 0 or self._bits(block.rows * self.width) >= LEAST_BITS

    def load(self, builder: Builder, address: Address, block: Block) -> Packed:
        runs = [self._load_strip(builder, at, block) for at in self._strips(address, block)]
        runs = self._restripe(runs, self.width, block.lane_width)
        return weave(runs, runs[0].bits)

    def store(self, lanes: Packed, address: Address, block: Block) -> None:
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
        """The same rows, in strips of another width."""
        if new_width < width:
            item_bits = self._bits(new_width)
            return [part for run in runs for part in unweave(run, width // new_width, item_bits)]
        count = new_width // width
        return [
            weave(runs[at : at + count], self._bits(width)) for at in range(0, len(runs), count)
        ]


@dataclass(frozen=True)
class Layout:
    """Of a whole tail. The first operand holds the accumulators."""

    rows: int
    columns: int
    operands: tuple[Strips, ...]

    def block_near(self, lanes: int) -> Block | None:
        """The largest block of at most `lanes`, or else the smallest."""

        def misfit(block: Block) -> tuple[bool, int]:
            return block.lanes > lanes, abs(block.lanes - lanes)

        return min(self._blocks(), key=misfit, default=None)

    def _blocks(self) -> Iterator[Block]:
        """Those that tile it and that every operand can load whole, tallest first."""
        widest, first = max(each.width for each in self.operands), self.operands[0].width
        for rows in (64, 32, 16, 8, 4, 2, 1):
            for columns in (lanes // rows for lanes in LANE_COUNTS if lanes >= rows * widest):
                # Accumulators are the costliest to shuffle, so lanes follow them if they can.
                block = Block(rows, columns, first if rows * first >= _GROUP else widest)
                tiles = self.rows % rows == 0 and self.columns % columns == 0
                if tiles and all(operand.allows(block) for operand in self.operands):
                    yield block


def read_layout(generic: linalg.ops.GenericOp) -> Layout:
    maps = [attribute.data for attribute in generic.indexing_maps]
    types = [_memref_type(generic, index) for index in range(len(maps))]
    shape = types[0].get_shape()
    if all(each == AffineMap.identity(len(shape)) for each in maps):
        size = math.prod(shape)
        if size == 0 or size % _GROUP:
            raise OpError(generic, f"an elementwise op needs a multiple of {_GROUP} elements")
        flat = (Strips(type.element_type.bitwidth, _GROUP, size, _GROUP) for type in types)
        return Layout(size // _GROUP, _GROUP, tuple(flat))
    if len(shape) != 3 or maps[0] != AffineMap.identity(3) or not _is_width(shape[2]):
        raise OpError(generic, "the first input of a tail must be a run of accumulator strips")
    operands = []
    for index, (type, each) in enumerate(zip(types, maps, strict=True)):
        strips = _read_strips(type, each, *shape)
        is_result = index >= len(generic.inputs)
        if strips is None or (is_result and 0 in (strips.strip_stride, strips.row_stride)):
            raise OpError(generic, f"operand {index} of the tail has no layout that cores can use")
        operands.append(strips)
    return Layout(shape[1], shape[0] * shape[2], tuple(operands))


def _memref_type(generic: linalg.ops.GenericOp, index: int) -> MemRefType[FixedBitwidthType]:
    type = generic.operands[index].type
    if not isa(type, MemRefType[FixedBitwidthType]) or not type.has_static_shape():
        raise OpError(generic, f"operand {index} of the tail must be a memref of static shape")
    shape, strides = type.get_shape(), type.get_strides()
    if strides is None or any(
        size > 1 and stride != math.prod(shape[axis + 1 :])
        for axis, (size, stride) in enumerate(zip(shape, strides, strict=True))
    ):
        raise OpError(generic, f"operand {index} of the tail must be contiguous")
    if str(type.element_type) not in _ELEMENT_TYPES:
        raise OpError(generic, f"a tail cannot load or store {type.element_type}")
    return type


def _is_width(width: int) -> bool:
    return width > 0 and _GROUP % width == 0


def _read_strips(
    type: MemRefType[FixedBitwidthType], indexing: AffineMap, count: int, rows: int, width: int
) -> Strips | None:
    """None unless the operand is a full tile, a row or a column."""
    bits, shape = type.element_type.bitwidth, type.get_shape()
    own = shape[-1] if shape else 0
    if not _is_width(own) or count * width % own:
        return None
    strip, row, column = (AffineExpr.dimension(axis) for axis in range(3))
    across, repeats = strip * width + column, _GROUP // width
    kinds = (
        (
            (count * width // own, rows, own),
            (across // own, row, across % own),
            Strips(bits, own, rows * own, own),
        ),
        ((count, repeats, width), (strip, row % repeats, column), Strips(bits, width, _GROUP, 0)),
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
