"""Names that released versions wrote, and what they are called now. The parser reads both.

To rename an op, a keyword of an op's or a type's syntax, an attribute or a key of a dictionary, add
a row here. Passes and the printer know only the new name, and strings are never touched.
"""

from collections.abc import Mapping, Sequence

RENAMED_OPS: Mapping[str, str] = {
    "amdaie.borrow": "amdaie.reuse_channel",
    "amdaie.pass_cycles": "amdaie.wave_cycles",
}

RENAMED_KEYWORDS: Mapping[str, str] = {
    "change": "score_mod",
    "laps": "repeat_count",
    "pass_cycles": "wave_cycles",
}
"""An old keyword counts only where the syntax expects the new one."""

RENAMED_ATTRIBUTES: Mapping[tuple[str, str], str] = {}
"""A row's key is the op's present name and the old name, at any depth of the op's dictionaries."""

ADDED_OPERANDS: Mapping[tuple[str, int], Sequence[int]] = {
    ("amdaie.npu.dma_cpy_nd", 9): (3, 4),
}
"""An op whose generic form had so many groups of operands now has optional ones at these places."""
