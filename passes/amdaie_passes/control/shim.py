"""The instructions that set a shim's DMA going."""

from amdaie_passes.control.instructions import AddressPatch, BlockWrite, MaskedWrite, Write
from amdaie_passes.target import registers, switch
from amdaie_passes.target.channel import Channel

_TOKEN_ID_MASK = (switch.PACKET_IDS - 1) << registers.CONTROLLER_ID_SHIFT
"""A token's id is a packet id, and mlir-aie too writes only that many bits of the field."""


def write_shim_bd(
    channel: Channel, bd: int, words: tuple[int, ...], buffer: int, offset: int
) -> tuple[BlockWrite, AddressPatch]:
    """The BD will point to byte `offset` of a host buffer."""
    address = registers.bd_address(channel.tile, bd)
    patch = AddressPatch(address + registers.BD_HOST_ADDRESS, buffer, offset)
    return BlockWrite(address, words), patch


def address_tokens(channel: Channel, controller_id: int) -> MaskedWrite:
    value = controller_id << registers.CONTROLLER_ID_SHIFT
    return MaskedWrite(channel.control_address, value, _TOKEN_ID_MASK)


def push(channel: Channel, task: registers.Task) -> Write:
    return Write(channel.queue_address, task.encode(channel.tile.kind))
