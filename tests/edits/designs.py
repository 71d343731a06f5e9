"""Small designs at every stage, the slips made in editing one, and what must come of them."""

import re
import warnings
from functools import cache
from pathlib import Path

from amdaie_flow import backend
from amdaie_flow.frontend.source import Source
from amdaie_flow.frontend.stage_text import read_stage
from amdaie_flow.options import Options
from amdaie_passes import pipeline
from amdaie_passes.errors import Error
from amdaie_passes.text import to_text
from e2e.attentions import Attention, design

_ROOT = Path(__file__).parents[2]
_PRODUCT = Path(__file__).with_name("product.mlir").read_text()
_PAGED = (_ROOT / "mlir_tests/distribute/distribute_paged_attention.mlir").read_text()
_SOURCES = {
    "blend": (_ROOT / "examples/blend.mlir").read_text(),
    "relay": (_ROOT / "tests/aie/relay.mlir").read_text(),
    "product": _PRODUCT,
    **{
        way: _PRODUCT.replace("num_rows = 1", f'connections = "{way}", num_rows = 2')
        for way in ["packet", "reprogram"]
    },
    "paged": _PAGED.split("// -----")[0].replace(" = 2 : i32", " = 1 : i32"),
    "attention": design([Attention(8, 32, 16, after=0, change="keep").kernel()], "npu1", (1, 1)),
}
DESIGNS = [
    ("relay", None),
    *(("blend", stage) for stage in [None, "connect", "allocate", "aie"]),
    *((name, stage) for name in ["product", "attention"] for stage in [None, *pipeline.STAGES]),
    *((way, stage) for way in ["packet", "reprogram"] for stage in ["connect", "allocate"]),
    ("paged", None),
    ("paged", "distribute"),
]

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


@cache
def text_of(name, stage):
    if stage is None:
        return re.sub(r"(?m)^\s*//.*\n", "", _SOURCES[name])
    module = _read(_SOURCES[name])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        pipeline.run(module, stage)
    return to_text(module)


def edited(text, random):
    edits = [_change_a_number, _change_a_word, _change_a_word, _move_a_line, _drop_a_part]
    return random.choice(edits)(text, random)


def build(text):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        module = _read(text)
        pipeline.run(module)
        backend.build(module)


def compiles(text):
    """False if it is refused, which must be by our own error, with a place."""
    try:
        build(text)
    except Error as error:
        assert re.match(r"design\.mlir:\d+:\d+: error: \S", str(error)), str(error)
        return False
    return True


def _read(text):
    module, _ = read_stage(Source("design.mlir", "text", text.encode()), Options())
    return module


def _change_a_number(text, random):
    place = random.choice(list(re.finditer(_NUMBER, text)))
    return _replace(text, place, str(random.choice([*_NUMBERS, 2 * int(place[0])])), random)


def _change_a_word(text, random):
    kinds = [list(re.finditer(kind, text)) for kind in _KINDS_OF_WORD]
    places = random.choices(kinds, [len(places) ** 0.5 for places in kinds])[0]
    place = random.choice(places)
    nearby = places[max(0, places.index(place) - 12) : places.index(place) + 3]
    return _replace(text, place, random.choice(nearby)[0], random)


def _replace(text, place, word, random):
    """A type has to change wherever it is written, or the text does not get past the parser."""
    for memref in re.finditer(r"memref<[^<>]*", text):
        if memref.start() <= place.start() < memref.end() and random.random() < 0.8:
            changed = text[memref.start() : place.start()] + word + text[place.end() : memref.end()]
            return text.replace(memref[0], changed)
    return text[: place.start()] + word + text[place.end() :]


def _move_a_line(text, random):
    lines = text.split("\n")
    whole = [at for at, line in enumerate(lines) if line.count("{") == line.count("}")]
    line = lines.pop(at := random.choice(whole))
    match random.choice(["delete", "delete", "repeat", "move"]):
        case "repeat":
            lines[at:at] = [line, re.sub(r"^(\s*%\w+) =", r"\1_again =", line)]
        case "move":
            lines.insert(max(0, at + random.randint(-6, 6)), line)
    return "\n".join(lines)


def _drop_a_part(text, random):
    """An item of a list, all of a list, or attributes."""
    parts = r"(?<=\[)[^\[\]\n]+(?=\])|, [%\w]+(?=[,\])}])|(?<=\{)[^{}\n]+(?=\})|, \w+ = [^,{}\n]+"
    place = random.choice(list(re.finditer(parts, text)))
    return text[: place.start()] + text[place.end() :]
