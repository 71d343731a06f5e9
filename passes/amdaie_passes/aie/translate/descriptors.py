"""Transfers, which count elements, as buffer descriptors, which count words."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from xdsl.dialects.builtin import MemRefType

from amdaie_passes.aie.resources import address_of, bd_id_of, lock_id_of
from amdaie_passes.dialects.aie import (
    BufferOp,
    DmaBdOp,
    LockOp,
    PacketInfoAttr,
    UseLockOp,
    defined_by,
)
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, DmaLimits, Target, Tile, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor, LockUse, Packet, Padding

Pairs = Sequence[tuple[int, int]]


def in_words(elements: int, memref: MemRefType, what: str) -> int:
    size = elements * element_bytes(memref)
    if size % WORD_BYTES:
        raise Error(f"{what} is {size} bytes, but a DMA moves whole {WORD_BYTES}-byte words")
    return size // WORD_BYTES


def check_inside(memref: MemRefType, offset: int, dimensions: Pairs) -> None:
    if any(size < 1 or stride < 0 for size, stride in dimensions) or offset < 0:
        raise Error("a transfer needs positive sizes, and no negative offset or stride")
    last = offset + sum((size - 1) * stride for size, stride in dimensions)
    if memref.has_static_shape() and last >= prod(memref.get_shape()):
        raise Error(f"the transfer reaches element {last}, outside its {memref}")


def padded_length(dimensions: Pairs, padding: Pairs) -> int:
    zeros = [sum(pair) for pair in padding] or [0] * len(dimensions)
    return prod(size + extra for (size, _), extra in zip(dimensions, zeros, strict=True))


def strided(
    limits: DmaLimits, memref: MemRefType, length: int, dimensions: Pairs, padding: Pairs = ()
) -> BufferDescriptor:
    """Return a BD with only its length and its walk set. The pairs run from the outermost in."""
    descriptor = BufferDescriptor(in_words(length, memref, "the length"))
    if not dimensions:
        return descriptor
    if len(dimensions) > limits.dimensions:
        raise Error(f"the BD has {len(dimensions)} dimensions; the DMA has {limits.dimensions}")
    pads = [Padding(*pair) for pair in reversed(padding or [(0, 0)] * len(dimensions))]
    sizes = [size for size, _ in reversed(dimensions)]
    if length > (held := padded_length(dimensions, padding)):
        raise Error(f"the length is {length}, but the dimensions hold {held} elements")
    inner_size, inner_stride = dimensions[-1]
    if inner_stride != 1 and inner_size > 1 and element_bytes(memref) != WORD_BYTES:
        raise Error(f"the innermost stride must be 1 for {memref.element_type}: a DMA moves words")
    sizes[0] = in_words(inner_size, memref, "the innermost dimension")
    pads[0] = Padding(*(in_words(zeros, memref, "the innermost padding") for zeros in pads[0]))
    strides = [inner_stride if inner_size > 1 else 1] + [
        in_words(stride, memref, "a stride") if size > 1 else 1
        for size, stride in reversed(dimensions[:-1])
    ]
    # The length ends the outermost dimension, so that one may be larger than a size field.
    if len(sizes) == limits.dimensions or (sizes[-1] > limits.max_size and not any(pads[-1])):
        sizes.pop()
    while pads and not any(pads[-1]):
        pads.pop()
    return replace(descriptor, strides=tuple(strides), wraps=tuple(sizes), padding=tuple(pads))


def packet_of(info: PacketInfoAttr | None) -> Packet | None:
    return None if info is None else Packet(info.packet_id, info.packet_type)


def linked(descriptor: BufferDescriptor, bd: DmaBdOp, channel: Channel) -> BufferDescriptor:
    """Return `descriptor` with the locks, the successor and the packet header of `bd`."""
    if bd.pad_dimensions and channel.direction is not Direction.MM2S:
        raise Error("only an MM2S channel can pad")
    successor = bd.successor
    return replace(
        descriptor,
        acquire=_lock_use(bd.acquire, channel),
        release=_lock_use(bd.release, channel),
        next_bd=None if successor is None else bd_id_of(successor),
        packet=packet_of(bd.packet),
    )


def tile_address(bd: DmaBdOp, channel: Channel) -> int:
    """Return where a transfer on a tile's buffer starts, as `channel` sees it."""
    buffer = bd.buffer.owner
    if not isinstance(buffer, BufferOp):
        raise Error("only a shim reaches the host's buffers")
    offset = in_words(bd.offset.value.data, bd.memref, "the offset") * WORD_BYTES
    return _window(channel, buffer.position, "buffer").memory_base + address_of(buffer) + offset


def static_descriptor(target: Target, bd: DmaBdOp, channel: Channel) -> BufferDescriptor:
    """Return a BD of an `aie.mem` or an `aie.memtile_dma`."""
    dimensions = bd.dimensions.data if bd.dimensions else ()
    padding = bd.pad_dimensions.data if bd.pad_dimensions else ()
    check_inside(bd.memref, bd.offset.value.data, dimensions or [(bd.length, 1)])
    descriptor = strided(target.spec(channel.tile).dma, bd.memref, bd.length, dimensions, padding)
    return replace(linked(descriptor, bd, channel), address=tile_address(bd, channel))


def _lock_use(use: UseLockOp | None, channel: Channel) -> LockUse | None:
    if use is None:
        return None
    lock = defined_by(use.lock, LockOp)
    base = _window(channel, lock.position, "lock").lock_base
    return LockUse(base + lock_id_of(lock), use.signed_amount)


def _window(channel: Channel, owner: Tile, what: str) -> registers.Window:
    window = registers.dma_window(channel.tile, owner)
    sees_neighbours = (
        channel.tile.kind is TileKind.MEMORY
        and channel.number < registers.MEMORY_TILE_NEIGHBOUR_CHANNELS
    )
    if window is None or (owner != channel.tile and not sees_neighbours):
        raise Error(f"channel {channel.number} cannot reach a {what} of tile {owner}")
    return window
