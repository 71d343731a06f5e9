"""What a running core and Python share."""

import ctypes
import struct
from enum import IntEnum

from amdaie_flow.emulator.core.request import CASCADE_BYTES

BANK_BITS = 14
STALL_PARTS = 16
"""Stalls are counted in this many parts to a cycle."""
WINDOW_BITS = 16
WINDOWS = 16
"""A core's 20-bit addresses fall into this many windows. The last is never mapped."""


class Pause(IntEnum):
    """Reasons to leave host code that the array never hears of. They follow `RequestKind`."""

    CHECKPOINT = 8
    TRAP = 9


class State(ctypes.Structure):
    _fields_ = (
        ("cycles", ctypes.c_int64),
        ("derated_cycles", ctypes.c_int64),
        ("stall_parts", ctypes.c_int64),  # These are fractions of derated cycles.
        ("macs", ctypes.c_int64),
        ("checkpoint", ctypes.c_int64),  # Loops pause once `cycles` passes this.
        ("reason", ctypes.c_int32),
        ("first", ctypes.c_int32),
        ("second", ctypes.c_int32),
        ("trap", ctypes.c_int32),
        ("stopping", ctypes.c_int32),
        ("rounding", ctypes.c_int32),
        ("saturation", ctypes.c_int32),
        ("stack_used", ctypes.c_int32),
        ("stack_bytes", ctypes.c_int32),
        ("window_bytes", ctypes.c_int32 * WINDOWS),
        ("window_hosts", ctypes.c_void_p * WINDOWS),
        ("switch", ctypes.c_void_p),  # Goes back to whoever resumed the core.
        ("cascade", ctypes.c_uint8 * CASCADE_BYTES),
        ("jump_buffer", ctypes.c_uint64 * 64),
    )


read_progress = struct.Struct("=3q16x3i").unpack_from
"""Gives a state's three counts of cycles, its reason and its two values, faster than ctypes."""


def offset_of(field: str) -> int:
    offset: int = getattr(State, field).offset
    return offset


_TRAP_CODES: dict[str, int] = {}


def trap_code(message: str) -> int:
    """`message` is a format for the trap's two values."""
    return _TRAP_CODES.setdefault(message, len(_TRAP_CODES))


def trap_message(state: State) -> str:
    message: str = list(_TRAP_CODES)[state.trap]
    return message.format(state.first, state.second)
