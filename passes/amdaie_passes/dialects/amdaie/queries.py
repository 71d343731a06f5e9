"""Questions that several passes ask about fifos and the copies between them."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie.attributes import Level, fifo_type
from amdaie_passes.dialects.amdaie.dma import ConnectionOp, CopyOp
from amdaie_passes.dialects.amdaie.objectfifo import (
    AccessOp,
    FromBuffersOp,
    FromMemrefOp,
    PlaceholderOp,
)
from amdaie_passes.dialects.amdaie.resources import BufferOp, LockOp
from amdaie_passes.dialects.amdaie.sharing import InterleaveOp, ReuseChannelOp, stream_of
from amdaie_passes.dialects.amdaie.structure import CoreOp, tile_of
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.target import Tile


def tiles_of(fifo: SSAValue) -> list[SSAValue]:
    """Return the `amdaie.tile`s that hold `fifo`; none until it is placed."""
    match op := fifo.owner:
        case FromMemrefOp() | PlaceholderOp():
            return list(op.tiles)
        case FromBuffersOp():
            owners = (buffer.owner for buffer in op.buffers)
            tiles = (owner.tile for owner in owners if isinstance(owner, BufferOp))
            return list({tile_of(tile): tile for tile in tiles}.values())
    return []


def columns_served(fifo: SSAValue) -> set[int]:
    """Return the columns of the cores that copies join `fifo` to."""
    copies = (use.operation for use in fifo.uses if isinstance(use.operation, CopyOp))
    ends = (end for copy in copies for end in (copy.source, copy.target))
    cores = (tile for end in ends if fifo_type(end).level is Level.L1 for tile in tiles_of(end))
    return {tile_of(tile).column for tile in cores}


def channels_of(fifo: SSAValue) -> tuple[list[CopyOp], list[CopyOp]]:
    """List a copy for each channel that will fill `fifo`, and for each that will drain it.

    All the host's transfers in one direction share a channel.
    """
    sides: tuple[dict[CopyOp | None, CopyOp], ...] = ({}, {})
    for copy in (use.operation for use in fifo.uses if isinstance(use.operation, CopyOp)):
        far = copy.target if (drains := copy.source is fifo) else copy.source
        sides[drains][None if fifo_type(far).level is Level.L3 else copy] = copy
    return list(sides[0].values()), list(sides[1].values())


def interleaves_of(fifo: SSAValue) -> list[InterleaveOp]:
    """List what shares the channels that fill and drain `fifo`, in the order of the ops."""
    users = (use.operation for use in fifo.uses)
    streams = (op for op in users if isinstance(op, CopyOp | ConnectionOp) and op.source is fifo)
    ops = {use.operation for stream in streams for use in stream.result.uses}
    found = (op for op in ops if isinstance(op, InterleaveOp))
    return sorted(found, key=lambda op: op.parent.get_operation_index(op) if op.parent else 0)


def carrier_fifo(fifo: SSAValue) -> SSAValue | None:
    """Find the fifo whose channels a secondary fifo shares."""
    users = (use.operation for use in fifo.uses)
    return next(
        (stream_of(op.carrier).source for op in users if isinstance(op, InterleaveOp)), None
    )


def channel_reuse_of(stream: SSAValue) -> ReuseChannelOp | None:
    """Find the op that gives a copy or a connection the channels of another, if there is one."""
    users = (use.operation for use in stream.uses)
    return next(
        (op for op in users if isinstance(op, ReuseChannelOp) and op.stream is stream), None
    )


def is_private(fifo: SSAValue) -> bool:
    """Tell whether no DMA of a workgroup touches it."""
    return not any(isinstance(use.operation, ConnectionOp | InterleaveOp) for use in fifo.uses)


def describe_fifo(fifo: SSAValue) -> str:
    memory = fifo.owner.memref if isinstance(fifo.owner, FromMemrefOp) else fifo
    shape = fifo_type(fifo).memref
    sizes = "x".join([*map(str, shape.get_shape()), str(shape.element_type)])
    return f"%{memory.name_hint} ({sizes})" if memory.name_hint else sizes


def walk_of(fifo: SSAValue, part: Slice, op: Operation) -> Pattern[int]:
    """Return the elements of each of `fifo`'s objects that a DMA on its tile visits."""
    pattern = part.static_pattern(fifo_type(fifo).memref.element_count())
    if pattern is None:
        raise OpError(op, "a tile's DMA is configured once, so its access pattern must be constant")
    return pattern


def whole_object(access: AccessOp) -> SSAValue:
    """Return the result, for a pass that puts one of the fifo's buffers in its place."""
    if not access.is_whole:
        raise OpError(
            access,
            f"a tile of another shape shares {describe_fifo(access.fifo)}, which takes"
            " iree-amdaie-flatten-logicalobjectfifo",
        )
    return access.result


def core_around(op: Operation) -> CoreOp:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, CoreOp):
        parent = parent.parent_op()
    if parent is None:
        raise OpError(op, f"{op.name} must stand in an {CoreOp.name}")
    return parent


class Ring(NamedTuple):
    """These are a fifo's buffers and locks on one tile."""

    buffers: list[SSAValue]
    free: list[SSAValue]
    full: list[SSAValue]


def ring_on(fifo: SSAValue, tile: Tile, user: Operation) -> Ring:
    if not isinstance(op := fifo.owner, FromBuffersOp):
        raise OpError(user, f"{describe_fifo(fifo)} has no buffers yet; run amdaie-assign-buffers")

    def here(values: Sequence[SSAValue]) -> list[SSAValue]:
        pairs = ((value, value.owner) for value in values)
        return [v for v, o in pairs if isinstance(o, BufferOp | LockOp) and tile_of(o.tile) == tile]

    ring = Ring(here(op.buffers), here(op.producer_locks), here(op.consumer_locks))
    if not all(ring):
        raise OpError(user, f"{describe_fifo(fifo)} has no buffers and locks on tile {tile}")
    return ring
