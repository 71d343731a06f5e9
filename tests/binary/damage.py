"""A hypothesis strategy for damage to a file."""

from typing import NamedTuple

from hypothesis import strategies as st

from amdaie_flow import Error
from tests.seeded import evenly, outcomes

_WORDS = [word.to_bytes(4, "little") for word in (0, 1, 4, 0xFF_0105, 0x7FFF_FFFF, 0xFFFF_FFFF)]
_BYTES = st.binary(min_size=1, max_size=1)


class Splice(NamedTuple):
    """`data[start:stop] = new`. A failure prints these, which is shorter than the file."""

    start: int
    stop: int | None
    new: bytes


@st.composite
def _splices(draw, size):
    at = draw(evenly(range(size + 1)))
    match draw(st.sampled_from(["byte", "byte", "word", "insert", "cut"])):
        case "byte":
            return Splice(at, at + 1, draw(_BYTES))
        case "word":
            return Splice(at - at % 4, at - at % 4 + 4, draw(st.sampled_from(_WORDS)))
        case "insert":
            return Splice(at, at, draw(_BYTES | st.binary(min_size=4, max_size=4)))
    return Splice(at, None, b"")


def damage_outcomes(read, original, count, seed=0):
    """How many damaged copies are "read", and how many "refused" with our error."""

    def outcome(splices):
        data = bytearray(original)
        for start, stop, new in splices:
            data[start:stop] = new
        if data == original:
            return "intact"
        try:
            read(bytes(data))
        except Error:
            return "refused"
        return "read"

    damage = st.lists(_splices(len(original)), min_size=1, max_size=3)
    return outcomes(outcome, damage, count, seed)
