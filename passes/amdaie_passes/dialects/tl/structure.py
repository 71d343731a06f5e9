"""These ops make a kernel of the values: its operands, its loops, and what it reads and writes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    i32,
    i64,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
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

from amdaie_passes.dialects.tl.types import STORED_TYPES, Shape, TileType, shape_of
from amdaie_passes.dialects.tl.values import ConstantOp

_T = TypeVar("_T")

Numbers = ArrayAttr[IntegerAttr]


def _numbers(attribute: Numbers | None) -> list[int]:
    return [each.value.data for each in attribute or ()]


def _attribute(numbers: Sequence[int]) -> Numbers:
    return ArrayAttr(IntegerAttr(number, i64) for number in numbers)


def _memory(value: SSAValue) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


@irdl_op_definition
class SizeOp(IRDLOperation):
    name = "tl.size"

    memory = operand_def(MemRefType)
    axis = prop_def(IntegerAttr)
    result = result_def(TileType.of((), i32))

    assembly_format = "$memory `[` $axis `]` attr-dict `:` type($memory)"

    def __init__(self, memory: SSAValue, axis: int) -> None:
        properties, result = {"axis": IntegerAttr(axis, i64)}, TileType.of((), i32)
        super().__init__(operands=[memory], properties=properties, result_types=[result])

    def verify_(self) -> None:
        if not 0 <= self.axis.value.data < _memory(self.memory).get_num_dims():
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
        fixed = _numbers(self.tile_sizes) or [0] * len(self.sizes)
        parts = zip(self.names, self.sizes, fixed, strict=True)
        return {name.data: Loop(self, size, tile) for name, size, tile in parts}

    def fix(self, tile_sizes: Sequence[int]) -> None:
        self.attributes["tile_sizes"] = _attribute(tile_sizes)

    def verify_(self) -> None:
        fixed = _numbers(self.tile_sizes) or [0] * len(self.sizes)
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
        result = TileType.of(shape, _memory(memory).element_type)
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


@irdl_op_definition
class KernelOp(IRDLOperation):
    """`dimensions` numbers each axis of each operand. Axes with one number have one size.

    `usual_sizes` are what to plan for, by those numbers. `array` is the rows and columns of cores,
    and `depth` the buffers of a stream. `file` and each op's `line` are where the user wrote it.
    """

    name = "tl.kernel"

    inputs = var_operand_def(MemRefType)
    outputs = var_operand_def(MemRefType)
    dimensions_attribute = prop_def(ArrayAttr[Numbers], prop_name="dimensions")
    usual_sizes = opt_attr_def(Numbers)
    array = opt_attr_def(Numbers)
    depth = opt_attr_def(IntegerAttr)
    file = opt_attr_def(StringAttr)
    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "`ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $outputs `:` type($outputs) `)`"
        " `dimensions` $dimensions attr-dict-with-keyword $body"
    )

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        dimensions: Sequence[Sequence[int]],
        body: Block,
    ) -> None:
        properties = {"dimensions": ArrayAttr(map(_attribute, dimensions))}
        super().__init__(operands=[inputs, outputs], properties=properties, regions=[Region(body)])

    def numbers(self, name: str) -> list[int]:
        return _numbers(getattr(self, name))

    def set_numbers(self, name: str, numbers: Sequence[int]) -> None:
        self.attributes[name] = _attribute(numbers)

    @property
    def dimensions(self) -> dict[SSAValue, list[int]]:
        return dict(zip(self.operands, map(_numbers, self.dimensions_attribute), strict=True))

    @property
    def loops(self) -> dict[str, Loop]:
        """The grid's come first."""
        ops = [op for op in self.walk() if isinstance(op, TilesOp)]
        return {name: loop for op in ops for name, loop in op.loops.items()}

    def size(self, value: SSAValue, by_dimension: Mapping[int, _T]) -> _T | int:
        """Evaluate what a loop runs over."""
        if isinstance(op := value.owner, ConstantOp):
            return int(op.number)
        assert isinstance(op, SizeOp)
        return by_dimension[self.dimensions[op.memory][op.axis.value.data]]

    def line_of(self, op: Operation) -> int:
        line = op.attributes.get("line")
        return line.value.data if isinstance(line, IntegerAttr) else 0

    def place_of(self, op: Operation) -> str:
        return f"{self.file.data if self.file else 'tl.kernel'}:{self.line_of(op)}"

    def verify_(self) -> None:
        self._verify_operands()
        ops = list(self.body.walk())
        grids = [op for op in ops if isinstance(op, TilesOp) and op.is_grid]
        if len(grids) != 1 or grids[0] is not self.body.block.last_op:
            raise VerifyException("a kernel has one outermost loop, and nothing after it")
        names = [name.data for op in ops if isinstance(op, TilesOp) for name in op.names]
        if len(set(names)) < len(names) or len(self.numbers("array")) not in (0, 2):
            raise VerifyException("loops have distinct names, and an array has rows and columns")
        if Counter(op.memory for op in ops if isinstance(op, StoreOp)) != Counter(self.outputs):
            raise VerifyException("each output has one store, and no input has any")
        for op in ops:
            self._verify_inner(op)

    def _verify_operands(self) -> None:
        types = list(map(_memory, self.operands))
        if [len(each) for each in self.dimensions_attribute] != [t.get_num_dims() for t in types]:
            raise VerifyException("each axis of each operand has a dimension")
        if len(set(self.operands)) < len(types) or not (self.inputs and self.outputs):
            raise VerifyException("there are inputs and outputs, and each is listed once")
        known = {number for value in self.inputs for number in self.dimensions[value]}
        sizes: dict[int, int] = {}
        for memory, numbers in zip(types, self.dimensions.values(), strict=True):
            if memory.element_type not in STORED_TYPES:
                raise VerifyException(f"the cores cannot load or store {memory.element_type}")
            for number, size in zip(numbers, memory.get_shape(), strict=True):
                if size == DYNAMIC_INDEX and number not in known:
                    raise VerifyException("an output's size is static, or that of an input")
                if size != DYNAMIC_INDEX and sizes.setdefault(number, size) != size:
                    raise VerifyException(f"sizes {sizes[number]} and {size} must be equal")

    def _verify_inner(self, op: Operation) -> None:
        loops = dict(loops_around(op))
        if op.dialect_name() != "tl" or isinstance(op, KernelOp):
            raise VerifyException(f"a kernel cannot hold {op.name}")
        if any(
            isinstance(x, str) and x not in loops for each in op.results for x in shape_of(each)
        ):
            raise VerifyException(f"a tile of {op.name} names a loop that is not around it")
        if isinstance(op, LoadOp | SizeOp) and op.memory not in self.inputs:
            raise VerifyException("only inputs are read")
        if isinstance(op, LoadOp | StoreOp):
            memory, shape = _memory(op.memory), shape_of(op.tile)
            named = {n: f"dimension {n}" for each in self.dimensions.values() for n in each}
            if op.tile.type != TileType.of(shape[: memory.get_num_dims()], memory.element_type):
                raise VerifyException(f"a tile of {memory} has its rank and its element type")
            for axis, size, number in zip(
                shape, memory.get_shape(), self.dimensions[op.memory], strict=True
            ):
                extent = axis if isinstance(axis, int) else self.size(loops[axis].size, named)
                if extent not in (size, named[number]):
                    raise VerifyException(
                        f"axis {axis} of a tile does not run over all of {memory}"
                    )
