"""Parameters reach the cores at run time, with each `amdaie.npu.start`."""

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure


@irdl_op_definition
class ParameterOp(IRDLOperation):
    """The operand reaches the cores at run time, so their programs do not hold it."""

    name = "amdaie.parameter"

    value = operand_def(IndexType)
    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "`(` $value `)` attr-dict"

    def __init__(self, value: SSAValue) -> None:
        super().__init__(operands=[value], result_types=[IndexType()])


@irdl_op_definition
class AwaitStartOp(IRDLOperation):
    """A core waits for the control code's next `amdaie.npu.start`."""

    name = "amdaie.await_start"

    assembly_format = "attr-dict"


@irdl_op_definition
class ReadParameterOp(IRDLOperation):
    """A core reads one of the values of the last `amdaie.npu.start`."""

    name = "amdaie.read_parameter"

    position = prop_def(IntegerAttr[I32])
    result = result_def(IndexType)

    assembly_format = "`(` $position `)` attr-dict"

    def __init__(self, position: int) -> None:
        super().__init__(
            properties={"position": IntegerAttr(position, i32)}, result_types=[IndexType()]
        )
