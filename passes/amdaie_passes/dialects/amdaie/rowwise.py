"""Elementwise ops with sums and maxima along a row, as a kernel of stage `dispatch`."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    MemRefType,
    StringAttr,
    f32,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

COMBINERS = ("add", "maximum", "maxnum")
"""Each is the name of a float op of `arith`, without its last letter."""


@irdl_op_definition
class RowwiseOp(IRDLOperation):
    """The body maps an element of each input to an element of each output.

    The last loop runs along a row and has a static size. The others count the rows. Each index of
    an operand is a loop of its own or a constant. An input may lack loops, and an output has all.
    A memref may be listed several times, with other constants: its halves, or its pairs.
    """

    name = "amdaie.rowwise"

    inputs = var_operand_def(MemRefType)
    outputs = var_operand_def(MemRefType)
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    body = region_def("single_block")

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        "attr-dict `ins` `(` $inputs `:` type($inputs) `)`"
        " `outs` `(` $outputs `:` type($outputs) `)` $body"
    )

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        maps: Sequence[AffineMap],
        body: Region,
    ) -> None:
        properties = {"indexing_maps": ArrayAttr(map(AffineMapAttr, maps))}
        super().__init__(operands=[inputs, outputs], properties=properties, regions=[body])

    @property
    def maps(self) -> list[AffineMap]:
        return [each.data for each in self.indexing_maps]

    def verify_(self) -> None:
        if not self.inputs or not self.outputs:
            raise VerifyException("there is at least one input and one output")
        types = [each for each in self.operand_types if isinstance(each, MemRefType)]
        self._verify_maps(types)
        elements, end = [each.element_type for each in types], self.body.block.last_op
        if list(self.body.block.arg_types) != elements[: len(self.inputs)]:
            raise VerifyException("the body takes an element of each input")
        if not isinstance(end, YieldOp) or list(end.operand_types) != elements[len(self.inputs) :]:
            raise VerifyException("the body yields an element of each output")

    def _verify_maps(self, types: Sequence[MemRefType]) -> None:
        maps = self.maps
        if [len(each.results) for each in maps] != [each.get_num_dims() for each in types]:
            raise VerifyException("each operand has a map with an index for each of its axes")
        count, sizes = maps[0].num_dims, dict[int, int]()
        for position, (indexing, memory) in enumerate(zip(maps, types, strict=True)):
            loops = []
            for index, size in zip(indexing.results, memory.get_shape(), strict=True):
                if isinstance(index, AffineDimExpr):
                    loops.append(index.position)
                    if size != DYNAMIC_INDEX and sizes.setdefault(index.position, size) != size:
                        raise VerifyException(f"the operands differ in the size of {index}")
                elif not (isinstance(index, AffineConstantExpr) and 0 <= index.value < size):
                    raise VerifyException("an index is a loop, or a constant within a static axis")
            if indexing.num_dims != count or len(set(loops)) != len(loops):
                raise VerifyException("the maps have the same loops, and each uses a loop once")
            if position >= len(self.inputs) and len(loops) != count:
                raise VerifyException("an output has every loop")
        if count - 1 not in sizes:
            raise VerifyException("the last loop runs along a row, and has a static size")


@irdl_op_definition
class RowReduceOp(IRDLOperation):
    """The result combines `value` over the whole row, and is the same for each of its elements."""

    name = "amdaie.row_reduce"

    combiner = prop_def(StringAttr)
    value = operand_def(f32)
    result = result_def(f32)

    traits = traits_def(Pure(), HasParent(RowwiseOp))
    assembly_format = "$combiner $value attr-dict"

    def __init__(self, combiner: str, value: SSAValue) -> None:
        properties = {"combiner": StringAttr(combiner)}
        super().__init__(operands=[value], properties=properties, result_types=[f32])

    def verify_(self) -> None:
        if self.combiner.data not in COMBINERS:
            raise VerifyException(f"a row is reduced by one of {', '.join(COMBINERS)}")


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    name = "amdaie.yield"

    traits = traits_def(IsTerminator(), HasParent(RowwiseOp))
