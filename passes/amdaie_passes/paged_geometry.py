"""The passes and their callers check the shapes of a paged prefill's arguments here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import gcd
from typing import NamedTuple

from amdaie_passes.errors import Error
from amdaie_passes.integers import round_up
from amdaie_passes.target.description import WORD_BYTES

Shape = tuple[int | None, ...]
"""None is a size that only the run knows."""

_WIDTHS = (64, 128, 256)
_PAGE_MULTIPLE = 16
_SCALE_BLOCK = 64
_BITS = {16: 4, 8: 3}
"""The size of the codebook gives the bits of a code."""

_AXES: Mapping[str, tuple[str, ...]] = {
    "q": ("tokens", "query heads", "width"),
    "k": ("tokens", "KV heads", "width"),
    "v": ("tokens", "KV heads", "width"),
    "k_codes": ("pages", "page size", "KV heads", "bytes of K"),
    "v_codes": ("pages", "page size", "KV heads", "bytes of V"),
    "k_scales": ("pages", "page size", "KV heads", "scales of K"),
    "v_scales": ("pages", "page size", "KV heads", "scales of V"),
    "cache": ("pages", "page size", "KV heads", "bytes of a slot"),
    "codebook": ("entries for K",),
    "v_codebook": ("entries for V",),
    "block_table": ("sequences", "pages of a sequence"),
    "prefix_length": ("sequences",),
    "query_starts": ("starts",),
    "result": ("tokens", "query heads", "width"),
}
_RUN_TIME_AXES = ("tokens", "pages", "sequences", "pages of a sequence", "starts")

FIELDS = ("k_codes", "v_codes", "k_scales", "v_scales")
"""A cache is these four arrays, or the one array `cache` that interleaves them."""
ARGUMENTS = tuple(name for name in _AXES if name != "cache")
INTERLEAVED_ARGUMENTS = tuple(name for name in _AXES if name not in FIELDS)
"""Each lists a kernel's arguments, in order. Only `query_starts` may be left out."""

SCALE_BYTES = 2
CODE_ALIGNMENT = 16
"""A core loads this many bytes of codes at a time."""


def input_names(count: int) -> tuple[str, ...]:
    """Name the inputs of a kernel that has so many."""
    for *names, _ in (ARGUMENTS, INTERLEAVED_ARGUMENTS):
        if len(names) - count in (0, 1):
            return tuple(names[:count])
    raise Error(f"a paged attention cannot have {count} inputs")


class Slot(NamedTuple):
    """An interleaved cache keeps all the `FIELDS` of a token's head together."""

    offsets: tuple[int, ...]
    bytes: int

    @staticmethod
    def of(k_codes: int, v_codes: int, k_scales: int, v_scales: int) -> "Slot":
        """The arguments are the sizes of the fields' last axes. DMAs move whole words."""
        second = round_up(k_codes, gcd(v_codes, CODE_ALIGNMENT))
        *offsets, end = accumulate(
            [second, v_codes, k_scales * SCALE_BYTES, v_scales * SCALE_BYTES]
        )
        return Slot((0, *offsets), round_up(end, WORD_BYTES))


@dataclass(frozen=True)
class Format:
    """This describes the cached keys, or the cached values."""

    bits: int
    blocks: int
    """Scales for each token and head."""


@dataclass(frozen=True)
class Geometry:
    """A compiled kernel depends on nothing but this."""

    query_heads: int
    key_heads: int
    width: int
    page_size: int
    keys: Format
    values: Format
    is_interleaved: bool = False

    @property
    def group(self) -> int:
        """Count the query heads that share a key head."""
        return self.query_heads // self.key_heads

    def code_bytes(self, cached: Format) -> int:
        return self.width * cached.bits // 8

    @property
    def arrays(self) -> tuple[str, ...]:
        """Name the arguments that a page lies in."""
        return ("cache",) if self.is_interleaved else FIELDS

    @property
    def slot(self) -> Slot:
        keys, values = self.keys, self.values
        return Slot.of(self.code_bytes(keys), self.code_bytes(values), keys.blocks, values.blocks)


def geometry_of(shapes: Mapping[str, Shape], blocks: Sequence[int] = (1, 1)) -> Geometry:
    """Raises `Error` where the shapes disagree, or name a format that the cores do not have.

    An interleaved cache's shape does not tell how many scales K and V have, so `blocks` does.
    """
    sizes = _sizes(shapes)
    width, page_size = sizes["width"], sizes["page size"]
    query_heads, key_heads = sizes["query heads"], sizes["KV heads"]
    if width not in _WIDTHS:
        raise Error(f"a head's width must be 64, 128 or 256, not {width}")
    if page_size < 1 or page_size % _PAGE_MULTIPLE:
        raise Error(f"the page size must be a multiple of {_PAGE_MULTIPLE}, not {page_size}")
    if min(query_heads, key_heads) < 1 or query_heads % key_heads:
        raise Error(f"{query_heads} query heads cannot be shared evenly by {key_heads} KV heads")
    _check_sequences(sizes, "query_starts" in shapes)
    keys, values = (_format(sizes, *each) for each in zip("KV", blocks, strict=True))
    geometry = Geometry(query_heads, key_heads, width, page_size, keys, values, "cache" in shapes)
    if (given := sizes.get("bytes of a slot")) not in (None, geometry.slot.bytes):
        raise Error(
            f"cache has {given} bytes for each head, but with {keys.blocks} and {values.blocks} "
            f"scales, codes of {keys.bits} and {values.bits} bits take {geometry.slot.bytes}"
        )
    return geometry


def run_time_shape(name: str, shape: Shape) -> Shape:
    """Return `shape` without the sizes that are no part of the geometry."""
    pairs = zip(_AXES[name], shape, strict=True)
    return tuple(None if axis in _RUN_TIME_AXES else size for axis, size in pairs)


def axis_numbers(name: str) -> tuple[int, ...]:
    """Axes with the same number have the same size, in whichever argument."""
    every = list(dict.fromkeys(axis for axes in _AXES.values() for axis in axes))
    return tuple(map(every.index, _AXES[name]))


def _sizes(shapes: Mapping[str, Shape]) -> dict[str, int]:
    known: dict[str, tuple[int, str]] = {}
    for name, shape in shapes.items():
        axes = _AXES[name]
        if len(shape) != len(axes):
            raise Error(f"{name} must be [{', '.join(axes)}], but has {len(shape)} dimensions")
        for axis, size in zip(axes, shape, strict=True):
            if size is None:
                if axis not in _RUN_TIME_AXES:
                    raise Error(f"the size for '{axis}' in {name} must be known when compiling")
            elif size != (first := known.setdefault(axis, (size, name)))[0]:
                raise Error(
                    f"{name} and {first[1]} disagree about the {axis}: {size} against {first[0]}"
                )
    return {axis: size for axis, (size, _) in known.items()}


def _check_sequences(sizes: Mapping[str, int], has_starts: bool) -> None:
    sequences, starts = sizes.get("sequences"), sizes.get("starts")
    if not has_starts and sequences not in (None, 1):
        raise Error(f"a block table for {sequences} sequences needs query_starts")
    if sequences is not None and starts not in (None, sequences + 1):
        raise Error(
            f"query_starts has {starts} entries, but must have {sequences + 1}: "
            "one more than there are sequences"
        )


def _format(sizes: Mapping[str, int], which: str, blocks: int) -> Format:
    width, prefix = sizes["width"], which.lower()
    entries, row = sizes[f"entries for {which}"], sizes.get(f"bytes of {which}")
    blocks = sizes.get(f"scales of {which}", blocks)
    if entries not in _BITS:
        raise Error(f"a codebook has 16 entries, for 4 bits, or 8, for 3; {which}'s has {entries}")
    if row not in (None, wanted := width * _BITS[entries] // 8):
        raise Error(
            f"{prefix}_codes has {row} bytes for each head, but a width of {width} "
            f"with a codebook of {entries} takes {wanted}"
        )
    if blocks not in (1, width // _SCALE_BLOCK):
        raise Error(
            f"{prefix}_scales has {blocks} scales for each head, but must have one, "
            f"or one for each block of {_SCALE_BLOCK} dimensions"
        )
    return Format(_BITS[entries], blocks)
