"""A hypothesis strategy for the slips made in editing a design."""

import difflib
import re

from hypothesis import strategies as st

from tests.seeded import evenly

_NUMBER = r"(?<![\w%.#^@])\d+(?![\d.])|(?<=\dx)\d+"
_NUMBERS = (0, 0, 1, 1, 2, 3, 5, 7, 9, 64, 100, 4096, -1, 2**31, 2**40)
_KINDS_OF_WORD = (
    r"%\w+",
    r"(?:(?<=x)|\b)(?:i8|i32|f32|bf16|index)\b",
    r"\b(?:Read|Write|Any|None|Consume|Produce|S2MM|MM2S|Acquire\w*|Release)\b",
    r"\b(?:DMA|North|South|East|West)\b",
    r'"\w*"',
    r"@\w+",
    r"\bd\d\b",
)
_PART = r"(?<=\[)[^\[\]\n]+(?=\])|, [%\w]+(?=[,\])}])|(?<=\{)[^{}\n]+(?=\})|, \w+ = [^,{}\n]+"
"""An item of a list, all of a list, or attributes."""


class Edited:
    """A failure prints the lines that changed."""

    def __init__(self, original, text):
        self.original, self.text = original, text

    def __repr__(self):
        versions = (each.splitlines() for each in (self.original, self.text))
        return "\n".join(["", *list(difflib.unified_diff(*versions, n=0, lineterm=""))[2:12]])


@st.composite
def edits(draw, original):
    """Mostly one slip, since the first to be noticed hides any other."""
    slips = st.sampled_from([_drop_a_part, _change_a_number, *[_change_a_word] * 2, _move_a_line])
    text = original
    for _ in range(draw(st.sampled_from([1] * 7 + [2]))):
        text = draw(slips)(draw, text)
    return Edited(original, text)


def _places(pattern, text):
    return list(re.finditer(pattern, text))


def _change_a_number(draw, text):
    place = draw(evenly(_places(_NUMBER, text)))
    return _replace(draw, text, place, str(draw(st.sampled_from([*_NUMBERS, 2 * int(place[0])]))))


def _change_a_word(draw, text):
    """For one of its kind from nearby. Rare kinds get more than their share."""
    kinds = [_places(kind, text) for kind in _KINDS_OF_WORD]
    places = draw(evenly([kind for kind in kinds for _ in range(round(len(kind) ** 0.5))]))
    at = draw(evenly(range(len(places))))
    other = draw(st.sampled_from(places[max(0, at - 12) : at + 3]))
    return _replace(draw, text, places[at], other[0])


def _replace(draw, text, place, word):
    """A type has to change wherever it is written, or the text does not get past the parser."""
    for memref in re.finditer(r"memref<[^<>]*", text):
        if memref.start() <= place.start() < memref.end() and draw(st.integers(0, 4)):
            changed = text[memref.start() : place.start()] + word + text[place.end() : memref.end()]
            return text.replace(memref[0], changed)
    return text[: place.start()] + word + text[place.end() :]


def _move_a_line(draw, text):
    lines = text.split("\n")
    at = draw(evenly([at for at, line in enumerate(lines) if line.count("{") == line.count("}")]))
    line = lines.pop(at)
    match draw(st.sampled_from(["delete", "delete", "repeat", "move"])):
        case "repeat":
            lines[at:at] = [line, re.sub(r"^(\s*%\w+) =", r"\1_again =", line)]
        case "move":
            lines.insert(max(0, at + draw(st.integers(-6, 6))), line)
    return "\n".join(lines)


def _drop_a_part(draw, text):
    place = draw(evenly(_places(_PART, text)))
    return text[: place.start()] + text[place.end() :]
