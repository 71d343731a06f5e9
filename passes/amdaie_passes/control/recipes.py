"""A recipe says how the host makes the bytes of a region from tensors.

Recipes name no kernel and no address. So equal recipes on the same weights share one copy.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from amdaie_passes.patterns.strided import Pattern


@dataclass(frozen=True)
class Whole:
    """The region is the tensor itself."""


@dataclass(frozen=True)
class Zeros:
    """The region is made from no tensor."""


class View(NamedTuple):
    """These are some of the elements that `recipe` makes."""

    recipe: "Recipe"
    element_bytes: int
    elements: Pattern[int]


@dataclass(frozen=True)
class Padded:
    """`source`, taken as an array of the shape `corner`, starts a zeroed one of the `shape`."""

    source: View
    corner: tuple[int, ...]
    shape: tuple[int, ...]
    block: tuple[int, int] | None = None
    """The last two dimensions lie block by block, so that a block is one run of memory."""

    def squeezed(self) -> "Padded":
        """Gives the same bytes without the outer dimensions of size 1."""
        first = next((at for at, size in enumerate(self.shape) if size > 1), 0)
        return replace(self, corner=self.corner[first:], shape=self.shape[first:])


class Objects(NamedTuple):
    """This is the work of one `amdaie.host.pack`."""

    tiles: View
    tile_bytes: int
    order: Pattern[int]
    element_bytes: int


@dataclass(frozen=True)
class Packed:
    """The region holds objects for a shared connection, each set from a byte offset on."""

    objects: tuple[tuple[int, Objects], ...] = ()


@dataclass(frozen=True)
class Encoded:
    """This is the work of `amdaie.host.encode`. Each of the sources has a tensor of its own."""

    format: str
    parameters: tuple[int, ...]
    sources: tuple[View, ...]


Recipe = Whole | Zeros | Padded | Packed | Encoded
