"""Control code that stays symbolic until the sizes are known: see `amdaie_passes.control`."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    IndexType,
    MemRefType,
    SymbolRefAttr,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.strided import (
    Integers,
    integers,
    read_slice,
    slice_fields,
    slice_format,
    verify_slice,
)
from amdaie_passes.patterns.slices import Slice


@irdl_op_definition
class WaveCyclesOp(IRDLOperation):
    """One wave, an iteration of the kernel's `scf.forall`, is modelled to take this long."""

    name = "amdaie.wave_cycles"

    cycles = operand_def(IndexType)

    assembly_format = "`(` $cycles `)` attr-dict"

    def __init__(self, cycles: SSAValue) -> None:
        super().__init__(operands=[cycles])


@irdl_op_definition
class SubmissionsOp(IRDLOperation):
    """Cut a box of `counts` waves into boxes that each end well before the driver's watchdog.

    The body makes one submission for each, given its first and past-the-last wave on each axis.
    """

    name = "amdaie.npu.submissions"

    wave_cycles = operand_def(IndexType)
    counts = var_operand_def(IndexType)
    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    assembly_format = "`(` $counts `)` `wave_cycles` `(` $wave_cycles `)` $body attr-dict"

    def __init__(self, counts: Sequence[SSAValue], wave_cycles: SSAValue) -> None:
        body = Region(Block(arg_types=[IndexType()] * 2 * len(counts)))
        super().__init__(operands=[wave_cycles, counts], regions=[body])

    def verify_(self) -> None:
        if len(self.body.block.args) != 2 * len(self.counts):
            raise VerifyException("the body takes a first and a past-the-last wave for each count")


@irdl_op_definition
class StartOp(IRDLOperation):
    """Hand `values` to the cores and let them go: once allocated, through `buffers` and `locks`.

    The cores whose numbers in the workgroup are `idle` are left waiting.
    """

    name = "amdaie.npu.start"

    values = var_operand_def(IndexType)
    buffers = var_operand_def(MemRefType)
    locks = var_operand_def(IndexType)
    idle = opt_attr_def(Integers)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "`(` $values `)` (`buffers` `(` $buffers^ `:` type($buffers) `)` `locks` `(` $locks `)`)?"
        " attr-dict"
    )

    def __init__(
        self,
        values: Sequence[SSAValue],
        buffers: Sequence[SSAValue] = (),
        locks: Sequence[SSAValue] = (),
    ) -> None:
        super().__init__(operands=[values, buffers, locks])

    def verify_(self) -> None:
        if len(self.buffers) != len(self.locks):
            raise VerifyException("each buffer has a lock")


@irdl_op_definition
class TransferOp(IRDLOperation):
    """Stream a slice of the host's memory through the channel of an `aie.shim_dma_allocation`."""

    name = "amdaie.npu.transfer"

    host = operand_def(MemRefType)
    host_offsets = var_operand_def(IndexType)
    host_sizes = var_operand_def(IndexType)
    host_strides = var_operand_def(IndexType)
    host_static_offsets = prop_def(Integers)
    host_static_sizes = prop_def(Integers)
    host_static_strides = prop_def(Integers)
    channel = prop_def(SymbolRefAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = f"$channel `(` $host {slice_format('host')} `)` attr-dict `:` type($host)"
    custom_directives = (DynamicIndexList,)

    def __init__(self, channel: str, host: SSAValue, host_slice: Slice) -> None:
        operands, properties = slice_fields(host=host_slice)
        properties["channel"] = SymbolRefAttr(channel)
        super().__init__(operands=[host, *operands], properties=properties)

    @property
    def host_slice(self) -> Slice:
        return read_slice(self, "host")

    def verify_(self) -> None:
        verify_slice(self, "host", signed=("offsets", "strides"))


@irdl_op_definition
class RerouteOp(IRDLOperation):
    """From here on, the first tile's MM2S channel leads to the other tiles' S2MM channels alone.

    With no other tiles, the configuration's routes hold again.
    """

    name = "amdaie.npu.reroute"

    tiles = var_operand_def(IndexType)
    channels = prop_def(Integers)

    assembly_format = "`(` $tiles `)` `channels` $channels attr-dict"

    def __init__(self, ends: Sequence[tuple[Operation, int]]) -> None:
        tiles, channels = zip(*ends, strict=True)
        super().__init__(operands=[tiles], properties={"channels": integers(channels)})

    @property
    def ends(self) -> list[tuple[SSAValue, int]]:
        return list(zip(self.tiles, self.channels.get_values(), strict=True))

    def verify_(self) -> None:
        if not self.tiles or len(self.tiles) != len(self.channels):
            raise VerifyException("there is a source, and each tile has a channel")
