"""These ops make logical objectfifos, and let a core get at their objects."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, MemRefType, NoneAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.attributes import (
    Access,
    AccessAttr,
    Level,
    ObjectFifoType,
    Port,
    PortAttr,
    fifo_type,
)
from amdaie_passes.dialects.amdaie.resources import BufferOp, LockOp
from amdaie_passes.dialects.amdaie.structure import TileOp, expect_results_of
from amdaie_passes.patterns.strided import row_major_strides


@irdl_op_definition
class FromMemrefOp(IRDLOperation):
    """This is a fifo of objects like `memref`, with a copy of each on every one of `tiles`."""

    name = "amdaie.logicalobjectfifo.from_memref"

    memref = operand_def(MemRefType)
    tiles = var_operand_def(IndexType)
    result = result_def(ObjectFifoType)

    traits = traits_def(Pure())
    assembly_format = "$memref `,` `{` $tiles `}` attr-dict `:` type($memref) `->` type($result)"

    def __init__(self, memref: SSAValue, tiles: Sequence[SSAValue], fifo: ObjectFifoType) -> None:
        super().__init__(operands=[memref, tiles], result_types=[fifo])

    def verify_(self) -> None:
        expect_results_of(TileOp, self.tiles)


@irdl_op_definition
class FromBuffersOp(IRDLOperation):
    """This is a fifo with its memory: `depth` buffers on each tile, and the locks that guard them.

    Each tile has one pair of locks or, where several channels each move a part of every object,
    one pair for each part, in the order of their addresses. Producer locks count free objects.
    """

    name = "amdaie.logicalobjectfifo.from_buffers"

    buffers = var_operand_def(MemRefType)
    producer_locks = var_operand_def(IndexType)
    consumer_locks = var_operand_def(IndexType)
    result = result_def(ObjectFifoType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())
    assembly_format = (
        "`(` `{` $buffers `}` `,` `{` $producer_locks `}` `,` `{` $consumer_locks `}` `)`"
        " attr-dict `:` type($buffers) `->` type($result)"
    )

    def __init__(
        self,
        buffers: Sequence[SSAValue],
        producer_locks: Sequence[SSAValue],
        consumer_locks: Sequence[SSAValue],
        fifo: ObjectFifoType,
    ) -> None:
        super().__init__(operands=[buffers, producer_locks, consumer_locks], result_types=[fifo])

    def verify_(self) -> None:
        expect_results_of(BufferOp, self.buffers)
        expect_results_of(LockOp, [*self.producer_locks, *self.consumer_locks])
        if len(self.producer_locks) != len(self.consumer_locks):
            raise VerifyException("producer and consumer locks come in pairs")


@irdl_op_definition
class PlaceholderOp(IRDLOperation):
    """This is the host's end of a connection. Each transfer names the real memory."""

    name = "amdaie.logicalobjectfifo.placeholder"

    tiles = var_operand_def(IndexType)
    result = result_def(ObjectFifoType)

    assembly_format = "`` `{` $tiles `}` attr-dict `:` type($result)"

    def __init__(self, tiles: Sequence[SSAValue], fifo: ObjectFifoType) -> None:
        super().__init__(operands=[tiles], result_types=[fifo])

    def verify_(self) -> None:
        expect_results_of(TileOp, self.tiles)


@irdl_op_definition
class AccessOp(IRDLOperation):
    """Take the fifo's next object. A read whose result is unused discards one, so it is never dead.

    Tiles of different shapes may share a fifo. So the result may be any contiguous run of an
    object's elements, until `iree-amdaie-flatten-logicalobjectfifo` makes that a view.
    """

    name = "amdaie.logicalobjectfifo.access"

    fifo = operand_def(ObjectFifoType)
    access = prop_def(AccessAttr)
    result = result_def(MemRefType)

    assembly_format = "`(` $fifo `,` $access `)` attr-dict `:` type($fifo) `->` type($result)"

    def __init__(self, fifo: SSAValue, access: Access, tile: MemRefType | None = None) -> None:
        super().__init__(
            operands=[fifo],
            properties={"access": AccessAttr(access)},
            result_types=[tile or fifo_type(fifo).memref],
        )

    @property
    def is_whole(self) -> bool:
        """The result has the type of the fifo's objects."""
        return self.result.type == fifo_type(self.fifo).memref

    def verify_(self) -> None:
        if not self.is_whole and not _is_run_of(self.result.type, fifo_type(self.fifo).memref):
            raise VerifyException("the result is not an object of the fifo, or a run of one")


def _is_run_of(tile: MemRefType, whole: MemRefType) -> bool:
    offset = tile.get_offset()
    return (
        (tile.element_type, Level.of(tile)) == (whole.element_type, Level.of(whole))
        and tile.has_static_shape()
        and whole.has_static_shape()
        and isinstance(whole.layout, NoneAttr)
        and tuple(tile.get_strides() or ()) == row_major_strides(tile.get_shape())
        and offset is not None
        and 0 <= offset <= whole.element_count() - tile.element_count()
    )


@irdl_op_definition
class AcquireOp(IRDLOperation):
    """Wait for `size` objects at the core's end of `connection`."""

    name = "amdaie.logicalobjectfifo.acquire"

    connection = operand_def(IndexType)
    port = prop_def(PortAttr)
    size = opt_attr_def(IntegerAttr[I32])
    result = result_def(ObjectFifoType)

    assembly_format = "`(` $connection `,` $port `)` attr-dict `->` type($result)"

    def __init__(self, connection: SSAValue, port: Port, fifo: ObjectFifoType) -> None:
        super().__init__(
            operands=[connection],
            properties={"port": PortAttr(port)},
            attributes={"size": IntegerAttr(1, i32)},
            result_types=[fifo],
        )


@irdl_op_definition
class ReleaseOp(IRDLOperation):
    """Hand `size` objects on."""

    name = "amdaie.logicalobjectfifo.release"

    connection = operand_def(IndexType)
    port = prop_def(PortAttr)
    size = opt_attr_def(IntegerAttr[I32])

    assembly_format = "`(` $connection `,` $port `)` attr-dict"

    def __init__(self, connection: SSAValue, port: Port) -> None:
        super().__init__(
            operands=[connection],
            properties={"port": PortAttr(port)},
            attributes={"size": IntegerAttr(1, i32)},
        )
