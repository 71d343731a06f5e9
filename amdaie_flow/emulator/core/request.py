"""What a core asks of the array."""

from enum import IntEnum
from typing import NamedTuple

CASCADE_BYTES = 64


class RequestKind(IntEnum):
    ACQUIRE = 0
    RELEASE = 1
    CASCADE_GET = 2
    CASCADE_PUT = 3
    FINISHED = 4


class Request(NamedTuple):
    kind: RequestKind
    cycles: int
    """Modelled, since the previous request, without any waiting."""
    lock: int = 0
    """As the core numbers it, unchecked: south from 0, west 16, north 32, its own 48."""
    value: int = 0
    """The signed operand of an acquire or a release, unchecked."""
    data: bytes = b""
    """What a cascade put sends."""
