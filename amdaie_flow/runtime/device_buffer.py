"""An array that stays on the device between calls."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import ArrayLike, DTypeLike, NDArray

from amdaie_flow.runtime import xrt
from amdaie_flow.runtime.arguments import array_of, is_torch_tensor
from amdaie_flow.runtime.resident import ALIGNMENT, Allocation
from amdaie_passes.errors import Error


class DeviceBuffer:
    """A copy of `array` that kernels read where it lies. It is accepted wherever an array is.

    `buffer[index] = values` updates it in place, and only those bytes travel to the device.
    `buffer[index]` is a view where NumPy's would be, and `np.asarray(buffer)` is a read-only one.
    """

    _allocation: Allocation
    _array: NDArray[Any]

    def __init__(self, array: ArrayLike) -> None:
        (only,) = DeviceBuffer.together(array)
        self._allocation, self._array = only._allocation, only._array

    @staticmethod
    def together(*arrays: ArrayLike) -> tuple["DeviceBuffer", ...]:
        """Copies that lie in one buffer of the device, and so count as one of a kernel's five."""
        sources = [_numbers(array) for array in arrays]
        sizes = [-(-source.nbytes // ALIGNMENT) * ALIGNMENT for source in sources]
        size = max(sum(sizes), ALIGNMENT)
        allocation = xrt.allocate(size) if xrt.npu_present() else Allocation.on_host(size)
        buffers, memory = [], allocation.bytes
        for source, size in zip(sources, sizes, strict=True):
            copy = memory[: source.nbytes].view(source.dtype).reshape(source.shape)
            copy[...] = source
            buffers.append(_view(allocation, copy))
            memory = memory[size:]
        return tuple(buffers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        part = self._array[index]
        # An empty array shares memory with nothing, not even with its views.
        is_view = np.may_share_memory(part, self._array) or not self._array.size
        return _view(self._allocation, part) if is_view else part

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        array, allocation = self._array, self._allocation
        array[index] = array_of(values) if is_torch_tensor(values) else values
        if not array.size:
            return
        if np.may_share_memory(part := array[index], array):
            allocation.note_run(*map(allocation.offset_of, byte_bounds(part)))
            return
        offsets = np.array(allocation.offset_of(array.ctypes.data))
        axes = np.ix_(*map(np.arange, array.shape))
        for steps, stride in zip(axes, array.strides, strict=True):
            offsets = offsets + np.broadcast_to(steps, array.shape)[index] * stride
        allocation.note_elements(offsets)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # A write that went round `__setitem__` would never reach the device.
        view = self._array.view()
        view.flags.writeable = False
        return np.asarray(view, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceBuffer, (self._array,)

    def __repr__(self) -> str:
        return f"DeviceBuffer(shape={self.shape}, dtype={self.dtype})"


def _view(allocation: Allocation, array: NDArray[Any]) -> DeviceBuffer:
    buffer = DeviceBuffer.__new__(DeviceBuffer)
    buffer._allocation, buffer._array = allocation, array
    return buffer


def _numbers(values: ArrayLike) -> NDArray[Any]:
    try:
        array = array_of(values)
    except (TypeError, ValueError) as error:
        raise Error(f"a DeviceBuffer is made from an array: {error}") from None
    if array.dtype.kind not in "biufcV" or array.dtype.hasobject:
        raise Error(f"a DeviceBuffer holds numbers, not {array.dtype}")
    return array
