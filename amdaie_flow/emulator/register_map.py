"""An address that the register map refuses is a fault of the emulated hardware."""

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile
from amdaie_passes.target.register_map import Register, Role, register_at

__all__ = ["Register", "Role", "decode_address"]


def decode_address(target: Target, address: int) -> tuple[Tile, Register]:
    try:
        return register_at(target, address)
    except Error as error:
        raise HardwareFault(str(error)) from None
