"""Control code that depends on what the operands hold, as a block table's transfers do."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException


@irdl_op_definition
class HostLoadOp(IRDLOperation):
    """Load a signed integer from a small argument that the kernel does not write."""

    name = "amdaie.host.load"

    source = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "$source `[` $indices `]` attr-dict `:` type($source)"

    def __init__(self, source: SSAValue, indices: Sequence[SSAValue]) -> None:
        super().__init__(operands=[source, indices], result_types=[IndexType()])

    def verify_(self) -> None:
        memory = self.source.type
        assert isinstance(memory, MemRefType)
        if not isinstance(memory.element_type, IntegerType):
            raise VerifyException("the control code loads only integers")
        if len(self.indices) != memory.get_num_dims():
            raise VerifyException("each dimension has an index")


@irdl_op_definition
class HostCheckOp(IRDLOperation):
    """Give `value`, if it is from `low` to `high`. If not, the launch fails before any of it runs.

    The error calls the value `subject[indices]`, and ends with the `reason` for the bounds.
    """

    name = "amdaie.host.check"

    value = operand_def(IndexType)
    low = operand_def(IndexType)
    high = operand_def(IndexType)
    indices = var_operand_def(IndexType)
    subject = prop_def(StringAttr)
    reason = prop_def(StringAttr)
    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = (
        "$value `from` $low `to` $high `subject` $subject `[` $indices `]` `reason` $reason"
        " attr-dict"
    )

    def __init__(self, operands: Sequence[SSAValue], subject: str, reason: str) -> None:
        super().__init__(
            operands=[*operands[:3], operands[3:]],
            properties={"subject": StringAttr(subject), "reason": StringAttr(reason)},
            result_types=[IndexType()],
        )
