"""Core programs, and the cascade that joins neighbouring cores."""

from collections.abc import Iterable

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie.attributes import BundleAttr, int32
from amdaie_passes.dialects.aie.device import DeviceOp, EndOp, TileElement, TileOp, defined_by
from amdaie_passes.target import TileKind
from amdaie_passes.target.switch import Bundle

_DEFAULT_STACK_BYTES = 1024


@irdl_op_definition
class CoreOp(TileElement):
    """This is a core's program. Its stack takes the first `stack_size` bytes of its memory."""

    name = "aie.core"

    stack_size = prop_def(IntegerAttr[I32], default_value=int32(_DEFAULT_STACK_BYTES))
    elf_file = opt_prop_def(StringAttr)
    body = region_def()
    result = result_def(IndexType)

    traits = traits_def(HasParent(DeviceOp))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $tile `)` $body attr-dict"

    def __init__(
        self,
        tile: SSAValue | Operation,
        ops: Iterable[Operation],
        stack_size: int = _DEFAULT_STACK_BYTES,
    ) -> None:
        """`ops` leaves out the closing `aie.end`."""
        super().__init__(
            operands=[tile],
            properties={"stack_size": int32(stack_size)},
            regions=[Region(Block([*ops, EndOp()]))],
            result_types=[IndexType()],
        )

    @property
    def stack_bytes(self) -> int:
        return self.stack_size.value.data

    def verify_(self) -> None:
        if self.position.kind is not TileKind.CORE:
            raise VerifyException(f"tile {self.position} has no core")
        if self.stack_bytes < 0:
            raise VerifyException("stack_size is negative")


@irdl_op_definition
class CascadeFlowOp(IRDLOperation):
    name = "aie.cascade_flow"

    source = operand_def(IndexType)
    dest = operand_def(IndexType)

    traits = traits_def(HasParent(DeviceOp))
    assembly_format = "`(` $source `,` $dest `)` attr-dict"

    def __init__(self, source: SSAValue | Operation, dest: SSAValue | Operation) -> None:
        super().__init__(operands=[source, dest])

    def verify_(self) -> None:
        for tile in self.operands:
            if (position := defined_by(tile, TileOp).position).kind is not TileKind.CORE:
                raise VerifyException(f"tile {position} has no core")


@irdl_op_definition
class ConfigureCascadeOp(TileElement):
    """This sets the sides on which a core's cascade comes in and goes out."""

    name = "aie.configure_cascade"

    input_side = prop_def(BundleAttr, prop_name="inputDir")
    output_side = prop_def(BundleAttr, prop_name="outputDir")

    traits = traits_def(HasParent(DeviceOp))
    assembly_format = "`(` $tile `,` $inputDir `,` $outputDir `)` attr-dict"

    def __init__(self, tile: SSAValue | Operation, input_side: Bundle, output_side: Bundle) -> None:
        super().__init__(
            operands=[tile],
            properties={"inputDir": BundleAttr(input_side), "outputDir": BundleAttr(output_side)},
        )

    def verify_(self) -> None:
        if self.position.kind is not TileKind.CORE:
            raise VerifyException(f"tile {self.position} has no core")
        if self.input_side.data not in (Bundle.NORTH, Bundle.WEST):
            raise VerifyException("a cascade comes in from the North or the West")
        if self.output_side.data not in (Bundle.SOUTH, Bundle.EAST):
            raise VerifyException("a cascade goes out to the South or the East")


@irdl_op_definition
class GetCascadeOp(IRDLOperation):
    name = "aie.get_cascade"

    result = result_def()

    assembly_format = "`(` `)` attr-dict `:` type($result)"

    def __init__(self, result_type: Attribute) -> None:
        super().__init__(result_types=[result_type])


@irdl_op_definition
class PutCascadeOp(IRDLOperation):
    name = "aie.put_cascade"

    value = operand_def()

    assembly_format = "`(` $value `:` type($value) `)` attr-dict"

    def __init__(self, value: SSAValue | Operation) -> None:
        super().__init__(operands=[value])
