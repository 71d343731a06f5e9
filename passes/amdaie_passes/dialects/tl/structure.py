"""These ops are a kernel's loops, and what it reads, writes and updates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    i32,
    i64,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.tl.types import Shape, TileType, shape_of
from amdaie_passes.dialects.tl.values import ConstantOp

Numbers = ArrayAttr[IntegerAttr]


def numbers_in(attribute: Numbers | None) -> list[int]:
    return [each.value.data for each in attribute or ()]


def numbers_attribute(numbers: Sequence[int]) -> Numbers:
    return ArrayAttr(IntegerAttr(number, i64) for number in numbers)


def memref_of(value: SSAValue) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


@irdl_op_definition
class SizeOp(IRDLOperation):
    name = "tl.size"

    memory = operand_def(MemRefType)
    axis = prop_def(IntegerAttr[I64])
    result = result_def(TileType.of((), i32))

    assembly_format = "$memory `[` $axis `]` attr-dict `:` type($memory)"

    def __init__(self, memory: SSAValue, axis: int) -> None:
        properties, result = {"axis": IntegerAttr(axis, i64)}, TileType.of((), i32)
        super().__init__(operands=[memory], properties=properties, result_types=[result])

    def verify_(self) -> None:
        if not 0 <= self.axis.value.data < memref_of(self.memory).get_num_dims():
            raise VerifyException("the memref has no such axis")


class Loop(NamedTuple):
    op: "TilesOp"
    size: SSAValue
    tile_size: int
    """This is 0 unless the user fixed it."""


@irdl_op_definition
class TilesOp(IRDLOperation):
    """Each name loops over the tiles of a size. The outermost op is spread over the cores."""

    name = "tl.tiles"

    names = prop_def(ArrayAttr[StringAttr])
    sizes = var_operand_def(TileType.of((), i32))
    tile_sizes = opt_attr_def(Numbers)
    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    assembly_format = "$names `over` $sizes attr-dict-with-keyword $body"

    def __init__(self, names: Sequence[str], sizes: Sequence[SSAValue], body: Block) -> None:
        properties = {"names": ArrayAttr(map(StringAttr, names))}
        super().__init__(operands=[sizes], properties=properties, regions=[Region(body)])

    @property
    def is_grid(self) -> bool:
        return not isinstance(self.parent_op(), TilesOp)

    @property
    def loops(self) -> dict[str, Loop]:
        fixed = numbers_in(self.tile_sizes) or [0] * len(self.sizes)
        parts = zip(self.names, self.sizes, fixed, strict=True)
        return {name.data: Loop(self, size, tile) for name, size, tile in parts}

    def fix(self, tile_sizes: Sequence[int]) -> None:
        self.attributes["tile_sizes"] = numbers_attribute(tile_sizes)

    def verify_(self) -> None:
        fixed = numbers_in(self.tile_sizes) or [0] * len(self.sizes)
        if not len(self.names) == len(self.sizes) == len(fixed) > 0 or min(fixed) < 0:
            raise VerifyException("each loop has a name, a size, and perhaps a tile size")
        for size in (each.owner for each in self.sizes):
            if not (
                isinstance(size, SizeOp) or (isinstance(size, ConstantOp) and size.number >= 0)
            ):
                raise VerifyException("a loop runs over an operand's size, or over a constant")
        if len(self.sizes) > 1 and not self.is_grid:
            raise VerifyException("an inner loop has one size")


def loops_around(op: Operation) -> Iterator[tuple[str, Loop]]:
    while isinstance(parent := op.parent_op(), TilesOp):
        yield from parent.loops.items()
        op = parent


@irdl_op_definition
class LoadOp(IRDLOperation):
    """The result's shape says which tile it is: a loop's trip, or all, along each axis."""

    name = "tl.load"

    memory = operand_def(MemRefType)
    result = result_def(TileType)

    assembly_format = "$memory attr-dict `:` type($memory) `->` type($result)"

    def __init__(self, memory: SSAValue, shape: Shape) -> None:
        result = TileType.of(shape, memref_of(memory).element_type)
        super().__init__(operands=[memory], result_types=[result])

    @property
    def tile(self) -> SSAValue:
        return self.result


@irdl_op_definition
class StoreOp(IRDLOperation):
    name = "tl.store"

    tile = operand_def(TileType)
    memory = operand_def(MemRefType)

    assembly_format = "$tile `to` $memory attr-dict `:` type($tile) `,` type($memory)"

    def __init__(self, tile: SSAValue, memory: SSAValue) -> None:
        super().__init__(operands=[tile, memory])

    def verify_(self) -> None:
        self.check_index(shape_of(self.tile), dict(loops_around(self)))

    @staticmethod
    def check_index(shape: Shape, loops: Mapping[str, Loop]) -> None:
        """Together, the trips of the `loops` around a store write each element exactly once."""
        if not loops:
            raise VerifyException("every core would write this, so index it by the outermost loop")
        for name, loop in sorted(loops.items(), key=lambda item: not item[1].op.is_grid):
            if shape.count(name) > 1:
                raise VerifyException(f"indexing two axes by {name} leaves elements unwritten")
            if name not in shape and loop.op.is_grid:
                raise VerifyException(
                    f"two cores would write the same element, since the store is not indexed by "
                    f"{name}; index it by {name}, or make that an inner loop"
                )
            if name not in shape:
                raise VerifyException(f"every trip of {name} would write the same elements again")


@irdl_op_definition
class AssignOp(IRDLOperation):
    """It changes a tile in place. Later uses of `target`, in this trip or the next, see that."""

    name = "tl.assign"

    source = operand_def(TileType)
    target = operand_def(TileType)

    assembly_format = "$source `to` $target attr-dict `:` type($source) `,` type($target)"

    def __init__(self, source: SSAValue, target: SSAValue) -> None:
        super().__init__(operands=[source, target])

    def verify_(self) -> None:
        if self.source.type != self.target.type:
            raise VerifyException("the source and the target have one type")
        owner = self.target.owner
        if not isinstance(owner.parent_op(), TilesOp):
            raise VerifyException(
                "this tile was made before the outermost loop, whose trips run on different cores "
                "and cannot carry a value; make it inside that loop"
            )
        if isinstance(owner, SizeOp) or any(
            isinstance(use.operation, TilesOp) for use in self.target.uses
        ):
            raise VerifyException("a size cannot change")
