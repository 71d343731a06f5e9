"""Count the sizes in bytes of what memrefs hold."""

from xdsl.dialects.builtin import FixedBitwidthType, MemRefType
from xdsl.utils.exceptions import VerifyException


def element_bytes(memref: MemRefType) -> int:
    """Verifiers call this, so passes may rely on it."""
    if not isinstance(memref.element_type, FixedBitwidthType):
        raise VerifyException(f"the elements of {memref} have no fixed size")
    return memref.element_type.size


def total_bytes(memref: MemRefType) -> int:
    return memref.element_count() * element_bytes(memref)
