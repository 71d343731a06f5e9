"""`tl.kernel` ties a body to its operands, and checks what no single op can."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_attr_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.tl.structure import (
    LoadOp,
    Loop,
    Numbers,
    SizeOp,
    StoreOp,
    TilesOp,
    loops_around,
    memref_of,
    numbers_attribute,
    numbers_in,
)
from amdaie_passes.dialects.tl.types import STORED_TYPES, TileType, shape_of
from amdaie_passes.dialects.tl.values import ConstantOp

_T = TypeVar("_T")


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
        properties = {"dimensions": ArrayAttr(map(numbers_attribute, dimensions))}
        super().__init__(operands=[inputs, outputs], properties=properties, regions=[Region(body)])

    def numbers(self, name: str) -> list[int]:
        return numbers_in(getattr(self, name))

    def set_numbers(self, name: str, numbers: Sequence[int]) -> None:
        self.attributes[name] = numbers_attribute(numbers)

    @property
    def dimensions(self) -> dict[SSAValue, list[int]]:
        return dict(zip(self.operands, map(numbers_in, self.dimensions_attribute), strict=True))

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
        types = list(map(memref_of, self.operands))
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
            memory, shape = memref_of(op.memory), shape_of(op.tile)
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
