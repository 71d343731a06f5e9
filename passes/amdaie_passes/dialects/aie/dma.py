"""DMA programs: chains of buffer descriptors (BDs), a block for each, started on channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, MemRefType, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    successor_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie.attributes import (
    DimensionsAttr,
    DirectionAttr,
    LockAction,
    PacketInfoAttr,
    PaddingAttr,
    int32,
    optional_int32,
)
from amdaie_passes.dialects.aie.device import (
    BufferOp,
    DeviceOp,
    EndOp,
    LockOp,
    TileElement,
    TileOp,
    UseLockOp,
    defined_by,
)
from amdaie_passes.dialects.aie.syntax import (
    print_attributes,
    refuse_unknown_attributes,
    take_properties,
)
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.target import Direction, TileKind


@irdl_op_definition
class DmaBdOp(IRDLOperation):
    """This is one transfer, in elements. The `aie.use_lock`s of its block guard it."""

    name = "aie.dma_bd"

    buffer = operand_def(MemRefType)
    offset = prop_def(IntegerAttr[I32])
    len = opt_prop_def(IntegerAttr[I32])
    dimensions = opt_prop_def(DimensionsAttr)
    pad_dimensions = opt_prop_def(PaddingAttr)
    bd_id = opt_prop_def(IntegerAttr[I32])
    next_bd_id = opt_prop_def(IntegerAttr[I32])
    packet = opt_prop_def(PacketInfoAttr)
    burst_length = opt_prop_def(IntegerAttr[I32])

    def __init__(
        self,
        buffer: SSAValue | Operation,
        offset: int = 0,
        length: int | None = None,
        dimensions: Sequence[tuple[int, int]] = (),
        *,
        padding: Sequence[tuple[int, int]] = (),
        packet_id: int | None = None,
        bd_id: int | None = None,
    ) -> None:
        """`dimensions` holds (size, stride) and `padding` (before, after), outermost first."""
        super().__init__(
            operands=[buffer],
            properties={
                "offset": int32(offset),
                "len": optional_int32(length),
                "dimensions": DimensionsAttr(tuple(dimensions)) if dimensions else None,
                "pad_dimensions": PaddingAttr(tuple(padding)) if padding else None,
                "packet": None if packet_id is None else PacketInfoAttr.of(packet_id),
                "bd_id": optional_int32(bd_id),
            },
        )

    @property
    def memref(self) -> MemRefType:
        assert isinstance(self.buffer.type, MemRefType)
        return self.buffer.type

    @property
    def length(self) -> int:
        return prod(self.memref.get_shape()) if self.len is None else self.len.value.data

    @property
    def acquire(self) -> UseLockOp | None:
        return next(iter(self._lock_uses(releases=False)), None)

    @property
    def release(self) -> UseLockOp | None:
        return next(iter(self._lock_uses(releases=True)), None)

    @property
    def successor(self) -> "DmaBdOp | None":
        assert self.parent is not None
        jump = self.parent.last_op
        return _bd_in(jump.dest) if isinstance(jump, NextBdOp) else None

    def _lock_uses(self, releases: bool) -> list[UseLockOp]:
        assert self.parent is not None
        uses = (op for op in self.parent.ops if isinstance(op, UseLockOp))
        return [use for use in uses if (use.action.data is LockAction.RELEASE) == releases]

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        element_bytes(self.memref)
        if self.parent is None or _bd_in(self.parent) is not self:
            raise VerifyException("each BD needs a block of its own")
        for releases in (False, True):
            for index, use in enumerate(self._lock_uses(releases)):
                defined_by(use.lock, LockOp)
                if index:
                    raise VerifyException("a BD has at most one acquire and one release")
        if isinstance(self.parent_op(), DmaProgramOp):
            defined_by(self.buffer, BufferOp)
        if self.len is None and (self.dimensions or not self.memref.has_static_shape()):
            raise VerifyException("this BD needs a length")
        sizes = self.dimensions.data if self.dimensions else ()
        if self.pad_dimensions and len(self.pad_dimensions.data) != len(sizes):
            raise VerifyException("padding needs one entry for each dimension")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"offset": int32(0)}
        with parser.in_parens():
            buffer = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            operand = parser.resolve_operand(buffer, parser.parse_type())
            for name in ("offset", "len"):
                if parser.parse_optional_punctuation(","):
                    properties[name] = int32(parser.parse_integer(allow_negative=False))
            if parser.parse_optional_punctuation(","):
                properties["dimensions"] = DimensionsAttr(DimensionsAttr.parse_parameter(parser))
            if parser.parse_optional_punctuation(","):
                properties["pad_dimensions"] = PaddingAttr(PaddingAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        properties |= take_properties(attributes, ("bd_id", "next_bd_id", "packet", "burst_length"))
        return cls.create(operands=[operand], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_operand(self.buffer)
            printer.print_string(" : ")
            printer.print_attribute(self.buffer.type)
            if self.len is not None or self.offset.value.data:
                printer.print_string(f", {self.offset.value.data}")
            if self.len is not None:
                printer.print_string(f", {self.length}")
            for layout in (self.dimensions, self.pad_dimensions):
                if layout is not None:
                    printer.print_string(", ")
                    layout.print_parameter(printer)
        print_attributes(printer, self, but=("offset", "len", "dimensions", "pad_dimensions"))


def _bd_in(block: Block) -> DmaBdOp | None:
    return next((op for op in block.ops if isinstance(op, DmaBdOp)), None)


def bd_chain(first: Block) -> list[DmaBdOp]:
    """Return the BDs that run from `first` on, each once, even if the chain loops."""
    chain: list[DmaBdOp] = []
    bd = _bd_in(first)
    while bd is not None and bd not in chain:
        chain.append(bd)
        bd = bd.successor
    return chain


@irdl_op_definition
class NextBdOp(IRDLOperation):
    name = "aie.next_bd"

    dest = successor_def()

    traits = traits_def(IsTerminator())
    assembly_format = "$dest attr-dict"

    def __init__(self, dest: Block) -> None:
        super().__init__(successors=[dest])

    def verify_(self) -> None:
        if _bd_in(self.dest) is None and not isinstance(self.dest.first_op, EndOp):
            raise VerifyException("the next block must hold a BD, or aie.end alone")


@irdl_op_definition
class DmaStartOp(IRDLOperation):
    """Queue the chain at `dest` on a channel, to run `repeat_count` + 1 times. Go on at `chain`."""

    name = "aie.dma_start"

    direction = prop_def(DirectionAttr, prop_name="channel_dir")
    channel = prop_def(IntegerAttr[I32], prop_name="channel_index")
    repeat_count = prop_def(IntegerAttr[I32], default_value=int32(0))
    dest = successor_def()
    chain = successor_def()
    result = result_def(i1)

    traits = traits_def(IsTerminator())
    assembly_format = (
        "`(` $channel_dir `,` $channel_index `,` $dest `,` $chain"
        " (`,` `repeat_count` `=` $repeat_count^)? `)` attr-dict"
    )

    def __init__(
        self, direction: Direction, channel: int, dest: Block, chain: Block, repeat_count: int = 0
    ) -> None:
        super().__init__(
            properties={
                "channel_dir": DirectionAttr(direction),
                "channel_index": int32(channel),
                "repeat_count": int32(repeat_count),
            },
            successors=[dest, chain],
            result_types=[i1],
        )

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), DmaProgramOp):
            raise VerifyException("expected an aie.mem or an aie.memtile_dma around it")
        refuse_unknown_attributes(self)
        if _bd_in(self.dest) is None:
            raise VerifyException("the channel starts at a block that holds no BD")


@dataclass(frozen=True)
class DmaTask:
    """A channel starts on this chain. Each of `bds` is a BD between its `aie.use_lock`s."""

    direction: Direction
    channel: int
    bds: Sequence[Sequence[Operation]]
    loops: bool = True
    repeat_count: int = 0


class DmaProgramOp(TileElement):
    """This says what a tile's DMA channels do from the moment the array is configured."""

    TILE_KIND: ClassVar[TileKind]

    body = region_def()
    result = result_def(IndexType)

    traits = traits_def(HasParent(DeviceOp))
    assembly_format = "`(` $tile `)` $body attr-dict"

    @staticmethod
    def of(tile: TileOp, tasks: Sequence[DmaTask]) -> "DmaProgramOp":
        """Return an `aie.mem` or an `aie.memtile_dma`, whichever the tile takes."""
        body = Region()
        end = Block([EndOp()])
        starts = [*(Block() for _ in tasks), end]
        for task, start, next_start in zip(tasks, starts, starts[1:], strict=False):
            blocks = [Block(ops) for ops in task.bds]
            successors = [*blocks[1:], blocks[0] if task.loops else end]
            for block, successor in zip(blocks, successors, strict=True):
                block.add_op(NextBdOp(successor))
            start.add_op(
                DmaStartOp(task.direction, task.channel, blocks[0], next_start, task.repeat_count)
            )
            body.add_block([start, *blocks])
        body.add_block(end)
        kind = MemOp if tile.position.kind is TileKind.CORE else MemTileDmaOp
        return kind.build(operands=[tile], regions=[body], result_types=[IndexType()])

    @property
    def starts(self) -> list[DmaStartOp]:
        return [b.last_op for b in self.body.blocks if isinstance(b.last_op, DmaStartOp)]

    def verify_(self) -> None:
        if self.position.kind is not self.TILE_KIND:
            raise VerifyException(f"{self.position} is not a {self.TILE_KIND.value} tile")


@irdl_op_definition
class MemOp(DmaProgramOp):
    name = "aie.mem"

    TILE_KIND: ClassVar[TileKind] = TileKind.CORE


@irdl_op_definition
class MemTileDmaOp(DmaProgramOp):
    name = "aie.memtile_dma"

    TILE_KIND: ClassVar[TileKind] = TileKind.MEMORY
