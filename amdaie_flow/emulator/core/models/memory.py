"""How a core reaches memory: its view of the tiles, their banks, and the four-way table load."""

from functools import partial

from amdaie_flow.emulator.core.ir.types import Type
from amdaie_flow.emulator.core.models.lanes import Body, Lanes, join
from amdaie_flow.emulator.core.models.table import Unit, intrinsic
from amdaie_flow.emulator.core.state import BANK_BITS, STALL_PARTS, WINDOW_BITS, WINDOWS

_WAYS = 4
_UNEVEN = "gathers from the bytes at {0:#x}, which do not repeat one entry; that is not modelled"


def locate(body: Body, address: Lanes, size: Lanes, alignment: Lanes) -> Lanes:
    """The host address of `size` bytes of the core's view of memory."""
    misaligned = "makes a misaligned access: {0:#x} is not a multiple of {1}"
    body.trap_if((address & (alignment - 1)).ne(0), misaligned, address, alignment)
    window = (address >> WINDOW_BITS).apply("umin", WINDOWS - 1)
    offset = address & ((1 << WINDOW_BITS) - 1)
    end = offset + size.apply("umin", 1 << (WINDOW_BITS + 1))
    outside = "makes an access outside tile memory: {1} bytes at {0:#x}"
    body.trap_if(end > body.get_item("window_bytes", "i32", window), outside, address, size)
    start = body.get_item("window_hosts", "ptr", window)
    return body.emit(start.type, f"getelementptr i8, {start}, {offset}")


def charge_stall(body: Body, first: Lanes, second: Lanes, parts: Lanes) -> None:
    """Charges `parts` of a cycle if the two addresses lie in one bank."""
    body.count("stall_parts", ((first ^ second) >> BANK_BITS).eq(0).choose(parts, 0))


def _gather(block_bytes: int, first_lane: int, body: Body, addresses: Lanes) -> Lanes:
    """Each address gives 64 bits, of which aie_api uses only the lowest 16.

    Sources differ on where in an aligned block those lie, so all of the block must be alike.
    """
    own = [addresses.take([first_lane + way]) for way in range(_WAYS)]
    size, block_type, entries = body.i32(block_bytes), Type(block_bytes // 2, "i16"), []
    for address in own:
        host = locate(body, address & -block_bytes, size, size)
        block = body.emit(block_type, f"load {block_type}, {host}, align 1")
        differs = block.ne(block.take([0])).view(f"i{len(block)}").ne(0)
        body.trap_if(differs, _UNEVEN, address)
        entries.append(block.take([0, *[len(block)] * 3], body.undefined(block_type)))
    # The first two addresses share a port, as do the last two.
    charge_stall(body, own[0], own[2], body.i32(STALL_PARTS))
    return join(entries)


for _isa, _block_bytes in (("aie2", 32), ("aie2p", 64)):
    for _half, _first_lane in (("lo", 0), ("hi", _WAYS)):
        intrinsic(f"load.4x16.{_half}", "8xi32 -> 8xi32", Unit.GATHER, [_isa])(
            partial(_gather, _block_bytes, _first_lane)
        )
