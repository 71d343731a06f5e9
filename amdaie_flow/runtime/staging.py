"""The host follows recipes to fill the device's memory. But for encodings, it only moves bytes."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from amdaie_flow.runtime.blob import release
from amdaie_flow.runtime.chain import Bytes
from amdaie_flow.runtime.encodings import ENCODINGS
from amdaie_passes.control.recipes import (
    Encoded,
    Objects,
    Packed,
    Padded,
    Recipe,
    View,
    Whole,
    Zeros,
)
from amdaie_passes.errors import Error
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.strided import Pattern, extent

_CHUNK_BYTES = 1 << 22
"""A weight is read from its file this much at a time, so that it is never in memory twice."""


def fill(out: Bytes, recipe: Recipe, tensors: Sequence[Bytes]) -> None:
    match recipe:
        case Zeros():
            out[:] = 0
        case Whole():
            (tensor,) = tensors
            for start in range(0, size := min(len(out), len(tensor)), _CHUNK_BYTES):
                part = slice(start, min(start + _CHUNK_BYTES, size))
                out[part] = tensor[part]
                release(tensor)
        case Padded():
            _pad(out, recipe, tensors)
        case Packed():
            out[:] = 0
            made = {objects.tiles.recipe for _, objects in recipe.objects}
            sources = {each: _made(each, tensors) for each in made}
            for offset, objects in recipe.objects:
                _pack(out[offset:], objects, sources[objects.tiles.recipe])
        case Encoded():
            out[:] = _made(recipe, tensors)


def unpad(tensor: Bytes, recipe: Padded, padded: Bytes) -> None:
    """Copies a staged result into the tensor that it is a view of."""
    target = strided(tensor, recipe.source.element_bytes, recipe.source.elements)
    whole = padded.view(target.dtype).reshape(recipe.shape)
    target[...] = whole[tuple(map(slice, recipe.corner))].reshape(target.shape)


def strided(data: Bytes, element_bytes: int, layout: Pattern[int]) -> NDArray[Any]:
    reach = extent(layout)
    assert not layout.length or 0 <= reach.start <= reach.stop * element_bytes <= len(data)
    elements = data[: len(data) - len(data) % element_bytes].view(f"u{element_bytes}")
    strides = [stride * element_bytes for stride in layout.strides]
    return as_strided(elements[layout.offset :], layout.sizes, strides)


def _made(recipe: Recipe, tensors: Sequence[Bytes]) -> Bytes:
    match recipe:
        case Whole():
            return tensors[0]
        case Encoded():
            if recipe.format not in ENCODINGS:
                raise Error(f"this release knows no encoding of constants named {recipe.format!r}")
            sources = map(_viewed, recipe.sources, ([tensor] for tensor in tensors))
            return ENCODINGS[recipe.format](*sources, *recipe.parameters).reshape(-1)
    assert isinstance(recipe, Padded), "nothing is made from scratch or from packed objects"
    out = np.empty(prod(recipe.shape) * recipe.source.element_bytes, np.uint8)
    _pad(out, recipe, tensors)
    return out


def _viewed(view: View, tensors: Sequence[Bytes]) -> NDArray[Any]:
    recipe = view.recipe
    if isinstance(recipe, Padded) and recipe.corner == recipe.shape == view.elements.sizes:
        return _viewed(recipe.source, tensors).reshape(recipe.shape)  # This seldom copies.
    return strided(_made(recipe, tensors), view.element_bytes, view.elements)


def _pad(out: Bytes, recipe: Padded, tensors: Sequence[Bytes]) -> None:
    corner, shape = ((1, 1, *each)[-max(2, len(each)) :] for each in (recipe.corner, recipe.shape))
    source = _viewed(recipe.source, tensors).reshape(corner)
    target = out.view(source.dtype).reshape(shape)
    if corner != shape:
        out[:] = 0
    if recipe.block is None and source.nbytes <= _CHUNK_BYTES:
        target[tuple(map(slice, corner))] = source
        return
    height, width = recipe.block or (1, shape[-1])
    step = height * ceil_div(_CHUNK_BYTES, height * shape[-1] * source.itemsize)
    for batch in np.ndindex(corner[:-2]):
        for first in range(0, corner[-2], step):
            rows, blocks = source[batch][first : first + step], target[batch][first : first + step]
            if rows.shape != blocks.shape:
                rows = np.pad(
                    rows, [(0, a - b) for a, b in zip(blocks.shape, rows.shape, strict=True)]
                )
            cut = rows.reshape(-1, height, shape[-1] // width, width).swapaxes(1, 2)
            blocks.reshape(cut.shape)[...] = cut
            for tensor in tensors:
                release(tensor)


def _pack(out: Bytes, objects: Objects, source: Bytes) -> None:
    tiles = strided(source, objects.tiles.element_bytes, objects.tiles.elements)
    tile_data = np.ascontiguousarray(tiles).reshape(len(tiles), -1).view(np.uint8)
    stream = np.zeros(objects.order.length * objects.element_bytes, np.uint8)
    slots = stream[: len(tiles) * objects.tile_bytes].reshape(len(tiles), -1)
    slots[:, : tile_data.shape[1]] = tile_data
    target = strided(out, objects.element_bytes, objects.order)
    target[...] = stream.view(target.dtype).reshape(target.shape)
