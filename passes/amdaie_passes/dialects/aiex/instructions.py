"""Each of these ops stands for one firmware instruction."""

from typing import Annotated

from xdsl.dialects.builtin import (
    I32,
    FlatSymbolRefAttrConstr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Signedness,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
)
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.control.instructions import AddressPatch, TokenWait
from amdaie_passes.dialects.aie import int32
from amdaie_passes.dialects.aie.syntax import refuse_unknown_attributes
from amdaie_passes.target import Direction, Tile

_ui32 = IntegerType(32, Signedness.UNSIGNED)
_UI32 = Annotated[IntegerType, _ui32]


class RegisterWriteBase(IRDLOperation):
    """`address` is absolute, or an offset in tile (`column`, `row`), or a word of `buffer`."""

    address = prop_def(IntegerAttr[_UI32])
    buffer = opt_prop_def(FlatSymbolRefAttrConstr)
    column = opt_prop_def(IntegerAttr[I32])
    row = opt_prop_def(IntegerAttr[I32])

    irdl_options = (ParsePropInAttrDict(),)

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        if (self.column is None) != (self.row is None):
            raise VerifyException("give both a column and a row, or neither")


@irdl_op_definition
class Write32Op(RegisterWriteBase):
    name = "aiex.npu.write32"

    value = prop_def(IntegerAttr[_UI32])

    assembly_format = "attr-dict"

    def __init__(self, address: int, value: int) -> None:
        super().__init__(
            properties={"address": IntegerAttr(address, _ui32), "value": IntegerAttr(value, _ui32)}
        )


@irdl_op_definition
class MaskWrite32Op(RegisterWriteBase):
    name = "aiex.npu.maskwrite32"

    mask = prop_def(IntegerAttr[_UI32])
    value = prop_def(IntegerAttr[_UI32])

    assembly_format = "attr-dict"

    def __init__(self, address: int, value: int, mask: int) -> None:
        fields = {"address": address, "mask": mask, "value": value}
        super().__init__(properties={name: IntegerAttr(n, _ui32) for name, n in fields.items()})


@irdl_op_definition
class BlockWriteOp(RegisterWriteBase):
    """Writes the words of a `memref.global`."""

    name = "aiex.npu.blockwrite"

    data = operand_def(MemRefType)

    assembly_format = "`(` $data `)` attr-dict `:` type($data)"

    def __init__(self, address: int, data: SSAValue | Operation) -> None:
        super().__init__(operands=[data], properties={"address": IntegerAttr(address, _ui32)})


@irdl_op_definition
class AddressPatchOp(IRDLOperation):
    """Puts the address of byte `arg_plus` of argument `arg_idx` into the shim BD at `addr`."""

    name = "aiex.npu.address_patch"

    addr = prop_def(IntegerAttr[_UI32])
    arg_idx = prop_def(IntegerAttr[I32])
    arg_plus = prop_def(IntegerAttr[I32])

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"

    def __init__(self, patch: AddressPatch) -> None:
        super().__init__(
            properties={
                "addr": IntegerAttr(patch.address, _ui32),
                "arg_idx": int32(patch.buffer),
                "arg_plus": int32(patch.offset),
            }
        )


@irdl_op_definition
class SyncOp(IRDLOperation):
    """Waits for a completion token from one channel of each tile in a rectangle."""

    name = "aiex.npu.sync"

    channel = prop_def(IntegerAttr[I32])
    column = prop_def(IntegerAttr[I32])
    column_num = prop_def(IntegerAttr[I32])
    direction = prop_def(IntegerAttr[I32])
    row = prop_def(IntegerAttr[I32])
    row_num = prop_def(IntegerAttr[I32])

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"

    def __init__(self, wait: TokenWait) -> None:
        super().__init__(
            properties={
                "channel": int32(wait.channel),
                "column": int32(wait.tile.column),
                "column_num": int32(wait.columns),
                "direction": int32(wait.direction.value),
                "row": int32(wait.tile.row),
                "row_num": int32(wait.rows),
            }
        )

    @property
    def wait(self) -> TokenWait:
        return TokenWait(
            Tile(self.column.value.data, self.row.value.data),
            Direction(self.direction.value.data),
            self.channel.value.data,
            self.column_num.value.data,
            self.row_num.value.data,
        )

    def verify_(self) -> None:
        if self.direction.value.data not in list(Direction):
            raise VerifyException("the direction is 0 for S2MM or 1 for MM2S")
