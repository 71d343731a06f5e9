"""TXN, CDO and PDI are made of little-endian 32-bit words."""

import struct
from collections.abc import Sequence

from amdaie_passes.errors import Error


def pack(words: Sequence[int], what: str) -> bytes:
    try:
        return struct.pack(f"<{len(words)}I", *words)
    except struct.error:
        raise Error(f"{what} holds a value that does not fit in 32 bits") from None


def unpack(data: bytes, what: str) -> tuple[int, ...]:
    if len(data) % 4:
        raise Error(f"{what} is {len(data)} bytes long, which is not a whole number of words")
    return struct.unpack(f"<{len(data) // 4}I", data)


def with_checksum(header: Sequence[int]) -> list[int]:
    """Appends the word that makes a CDO or PDI header sum to all ones."""
    return [*header, ~sum(header) & 0xFFFF_FFFF]


def checksum_holds(header: Sequence[int]) -> bool:
    return list(header) == with_checksum(header[:-1])
