"""Groups a block's loads and stores, so that one check covers many."""

from dataclasses import dataclass

from amdaie_flow.emulator.core.ir.program import Function, Instruction
from amdaie_flow.emulator.core.ir.types import size_of


@dataclass(eq=False)
class Span:
    """Bytes `start` to `end` from `base`, all reached with no call in between."""

    base: str
    alignment: int
    start: int
    end: int
    host: str = ""
    """The host address of `start`, once it has been checked."""


def group_accesses(
    function: Function, block: list[Instruction], vector_alignment: int
) -> dict[Instruction, tuple[Span, int]]:
    """The span of each access, and the access's offset from the span's base."""
    spans: dict[tuple[str, int, int], Span] = {}
    groups = {}
    for access in block:
        if access.opcode == "call" and access.type == "void":
            spans = {}
        if access.opcode not in ("load", "store"):
            continue
        base, offset = function.base_and_offset(access.operands[-1].value)
        size = size_of(access.type)
        # Peano splits an access that promises less alignment into narrower ones.
        alignment = min(size, access.alignment, vector_alignment)
        key = base, alignment, offset % alignment
        span = spans.setdefault(key, Span(base, alignment, offset, offset))
        span.start, span.end = min(span.start, offset), max(span.end, offset + size)
        groups[access] = span, offset
    return groups
