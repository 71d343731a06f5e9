"""Find the hardware that an op stands for: its address, its id or its channel."""

from contextlib import AbstractContextManager
from typing import TypeVar

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from amdaie_passes import diagnostics
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import (
    BufferOp,
    DeviceOp,
    DmaBdOp,
    DmaProgramOp,
    DmaStartOp,
    LockOp,
    ShimDmaAllocationOp,
    TileOp,
    defined_by,
)
from amdaie_passes.dialects.aiex import (
    DmaConfigureTaskForOp,
    DmaConfigureTaskOp,
    DmaMemcpyNdOp,
    DmaTaskBase,
    DmaWaitOp,
)
from amdaie_passes.target import Tile, registers
from amdaie_passes.target.channel import Channel

_Op = TypeVar("_Op", bound=Operation)


def blaming(op: Operation, tile: Tile) -> AbstractContextManager[None]:
    """Give the register encoders' errors a place in the source and on the array."""
    return diagnostics.blaming(op, f"tile {tile}")


def named(user: Operation, symbol: SymbolRefAttr, kind: type[_Op]) -> _Op:
    found = SymbolTable.lookup_symbol(DeviceOp.around(user), symbol)
    if not isinstance(found, kind):
        raise OpError(user, f"the device has no {kind.name} named @{symbol.root_reference.data}")
    return found


def address_of(buffer: BufferOp) -> int:
    if buffer.address is None:
        raise OpError(buffer, "the buffer has no address; run aie-assign-buffer-addresses")
    return buffer.address.value.data


def lock_id_of(lock: LockOp) -> int:
    if lock.lock_id is None:
        raise OpError(lock, "the lock has no id; run aie-assign-lock-ids")
    return lock.lock_id.value.data


def bd_id_of(bd: DmaBdOp) -> int:
    if bd.bd_id is None:
        raise OpError(bd, "the BD has no id; run aie-assign-bd-ids")
    return bd.bd_id.value.data


def channel_of(
    op: DmaStartOp | ShimDmaAllocationOp | DmaTaskBase | DmaMemcpyNdOp | DmaWaitOp,
) -> Channel:
    """Return the channel that `op` uses, which the tile must have."""
    match op:
        case DmaMemcpyNdOp(metadata=name) | DmaWaitOp(symbol=name):
            return channel_of(named(op, name, ShimDmaAllocationOp))
        case DmaConfigureTaskForOp():
            return channel_of(named(op, op.alloc, ShimDmaAllocationOp))
        case DmaStartOp():
            program = op.parent_op()
            assert isinstance(program, DmaProgramOp)
            tile = program.position
        case _:
            assert isinstance(op, ShimDmaAllocationOp | DmaConfigureTaskOp)
            tile = defined_by(op.tile, TileOp).position
    channel = Channel(tile, op.direction.data, op.channel.value.data)
    count = DeviceOp.around(op).target.spec(tile).dma.channels
    if channel.number not in range(count):
        raise OpError(op, f"there is no {channel}: it has {count} channels each way")
    return channel


def controller_id_of(tile: TileOp) -> int:
    """Return the packet id of a tile's completion tokens."""
    given = tile.controller_id
    return registers.controller_id(tile.position) if given is None else given.packet_id
