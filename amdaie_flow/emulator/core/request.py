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
    """The core ran this long since its previous request, ideally scheduled and never waiting."""
    lock: int = 0
    """As the core numbers it, unchecked: south from 0, west 16, north 32, its own 48."""
    value: int = 0
    """The signed operand of an acquire or a release, unchecked."""
    data: bytes = b""
    """A cascade put sends these bytes."""
    derated_cycles: int = 0
    """This is `cycles` under Peano's predicted schedule, with stalls on banks."""
