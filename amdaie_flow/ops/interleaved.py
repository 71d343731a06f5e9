"""A paged cache whose four arrays are interleaved, so that one transfer fetches a page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from amdaie_flow.frontend.paged_signature import check_types
from amdaie_flow.ops.arrays import as_array, element_of
from amdaie_flow.runtime.device_buffer import DeviceBuffer
from amdaie_flow.runtime.resident import place_of
from amdaie_passes.errors import Error
from amdaie_passes.paged_geometry import FIELDS, Slot


def paged_cache(
    k_codes: ArrayLike, v_codes: ArrayLike, k_scales: ArrayLike, v_scales: ArrayLike
) -> tuple[DeviceBuffer, ...]:
    """Copies the arrays to the device, laid out as `paged_prefill` reads them fastest.

    The results stand for the arguments, and are updated in place. Further leading axes, such as
    one for the layers, may be indexed away before the call.
    """
    arrays = list(map(as_array, FIELDS, (k_codes, v_codes, k_scales, v_scales)))
    check_types(dict(zip(FIELDS, map(element_of, arrays), strict=True)))
    for name, array in zip(FIELDS, arrays, strict=True):
        if array.ndim < 4 or array.shape[:-1] != arrays[0].shape[:-1]:
            raise Error(
                f"{name} has the shape {array.shape}, but all four arrays must be "
                "[..., pages, page size, KV heads, any], and agree in all but the last axis"
            )
    slots = DeviceBuffer(np.broadcast_to(np.zeros((), _slot_type(arrays)), arrays[0].shape[:-1]))
    for name, array in zip(FIELDS, arrays, strict=True):
        slots[name] = array
    return tuple(slots[name] for name in FIELDS)


def interleaved_bytes(arguments: Mapping[str, NDArray[Any]]) -> NDArray[np.uint8] | None:
    """Gives the whole cache if its arrays lie as `paged_cache` left them, and otherwise None."""
    arrays = [arguments[name] for name in FIELDS]
    kind, first = _slot_type(arrays), arrays[0].view(np.uint8)
    whole = as_strided(first, (*first.shape[:-1], kind.itemsize), writeable=False)
    if place_of(whole) is None or any(element_of(each) == "f16" for each in arrays):
        return None
    fields = (whole.view(kind)[..., 0][name] for name in FIELDS)
    return whole if all(map(_is_same_view, arrays, fields)) else None


def _slot_type(arrays: Sequence[NDArray[Any]]) -> np.dtype[Any]:
    slot = Slot.of(*(array.shape[-1] for array in arrays))
    formats = [(array.dtype, array.shape[-1:]) for array in arrays]
    return np.dtype(
        {"names": FIELDS, "formats": formats, "offsets": slot.offsets, "itemsize": slot.bytes}
    )


def _is_same_view(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """The stride of an axis with one element means nothing."""
    strides = zip(one.shape, one.strides, other.strides, strict=True)
    return one.ctypes.data == other.ctypes.data and all(n == 1 or a == b for n, a, b in strides)
