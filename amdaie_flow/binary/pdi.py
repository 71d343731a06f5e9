"""A programmable device image (PDI) is one CDO behind the headers that the firmware expects.

The headers are bootgen's for a Versal image with a single partition.
"""

from collections.abc import Iterable, Mapping

from amdaie_flow.binary import cdo, words
from amdaie_passes.control.instructions import RegisterWrite
from amdaie_passes.errors import Error

_WHAT = "the PDI"
_PREAMBLE = (0xDD, 0x11223344, 0x55667788, 0x99AABBCC)

# Each part starts at this word.
_TABLE = 0x04
_IMAGE = 0x24
_PARTITION = 0x34
_CDO = 0x54

_TABLE_FIELDS = {
    0: 0x0004_0000,  # Version.
    1: 1,  # Images.
    2: _IMAGE,
    3: 1,  # Partitions.
    4: _PARTITION,
    6: 0x14CA_8093,  # Id code.
    10: int.from_bytes(b"PPDI", "big"),
    11: 0x0020_1020,  # The words in each of the three headers.
    12: _CDO - _IMAGE,
    17: 1,  # Extended id code.
}
_IMAGE_FIELDS = {
    0: _PARTITION,
    1: 1,  # Partitions.
    **dict(enumerate(words.unpack(b"aie_image".ljust(16, b"\0"), _WHAT), start=4)),
    8: 0x1C00_0000,  # Image id.
}
_CDO_WORDS_FIELD = 1
_CDO_START_FIELD = 8
_PACKING = slice(28, 31)
_PACKED_MARK = 0x8966


def encode(writes: Iterable[RegisterWrite]) -> bytes:
    payload = cdo.encode(writes)
    padded = payload + bytes(-len(payload) % 16)
    partition_fields = {
        0: len(padded) // 4,
        _CDO_WORDS_FIELD: len(payload) // 4,
        2: len(padded) // 4,
        6: 0xFFFF_FFFF,  # No load address.
        7: 0xFFFF_FFFF,
        _CDO_START_FIELD: _CDO,
        9: 0x0200_0006,  # Attributes: a CDO.
        10: 1,  # Sections.
    }
    headers = [
        *_PREAMBLE,
        *_header(_TABLE_FIELDS, _IMAGE - _TABLE),
        *_header(_IMAGE_FIELDS, _PARTITION - _IMAGE),
        *_header(partition_fields, _CDO - _PARTITION),
    ]
    return words.pack(headers, _WHAT) + padded


def _header(fields: Mapping[int, int], length: int) -> list[int]:
    return words.with_checksum([fields.get(index, 0) for index in range(length - 1)])


def decode(data: bytes) -> list[RegisterWrite]:
    headers = words.unpack(data[: 4 * _CDO], _WHAT)
    if len(headers) < _CDO or headers[:_TABLE] != _PREAMBLE:
        raise Error(f"{_WHAT} does not start with the headers of one")
    table, image, partition = (
        headers[_TABLE:_IMAGE],
        headers[_IMAGE:_PARTITION],
        headers[_PARTITION:],
    )
    # Packing adds three words to the partition's header, and leaves its checksum and length stale.
    _, packed_bytes, mark = partition[_PACKING]
    is_packed = mark == (packed_bytes << 16 | _PACKED_MARK) & 0xFFFF_FFFF
    if is_packed:
        partition = (*partition[: _PACKING.start], 0, 0, 0, *partition[_PACKING.stop :])
    if not all(words.checksum_holds(header) for header in (table, image, partition)):
        raise Error(f"{_WHAT} is corrupted: a header's checksum is wrong")
    if table[1:5] != (1, _IMAGE, 1, _PARTITION):
        raise Error(f"{_WHAT} does not hold exactly one image with one partition")
    start = 4 * partition[_CDO_START_FIELD]
    if is_packed:
        return cdo.decode_packed(data[start:], packed_bytes)
    end = start + 4 * partition[_CDO_WORDS_FIELD]
    if end > len(data):
        raise Error(f"{_WHAT} is truncated: it has {len(data)} of {end} bytes")
    return cdo.decode(data[start:end])
