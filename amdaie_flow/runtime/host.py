"""Runs the host module under iree.runtime, and serves its calls to us.

The host module imports two functions, whose names and types are part of the stored format:

    amdaie.launch(ordinal: i64, buffers: list<hal.buffer>, numbers: list<i64>) -> list<hal.buffer>
    amdaie.note(ordinal: i64, numbers: list<i64>)

`launch` runs a dispatch on the NPU and returns its results. `note` says that a CPU dispatch runs.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from iree import runtime as iree
from numpy.typing import NDArray

from amdaie_flow.runtime import container, forks
from amdaie_flow.runtime.archives import Archives
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.iree_status import failing_as
from amdaie_flow.runtime.launch import Operand
from amdaie_flow.runtime.linkage import SETTLE, Linkage
from amdaie_flow.runtime.operands import operands_of
from amdaie_flow.runtime.resident import place_of
from amdaie_flow.runtime.signature import Signature, ValueType
from amdaie_passes.errors import Error

OnDispatch = Callable[[Dispatch, int, Sequence[Operand]], None]
"""Hears of each dispatch as it runs, with its MAC count. For one on the NPU it gets the kernel's
operands too, and must fill in the results among them before it returns."""

_MEMORY_TYPE = iree.MemoryType.DEVICE_LOCAL | iree.MemoryType.HOST_VISIBLE
_USAGE = iree.BufferUsage.DEFAULT | iree.BufferUsage.MAPPING

# IREE's objects refer to each other in ways that Python's collector cannot see, so those that are
# alive at exit, which the system frees anyway, would be listed as leaks.
iree._binding.disable_leak_checker()


class Host:
    """A loaded host module. Its globals keep their values from call to call."""

    def __init__(
        self, vmfb: bytes, dispatches: Sequence[Dispatch], parameters: Sequence[str | Path] = ()
    ) -> None:
        """`parameters` are weight archives, each `FILE` or `SCOPE=FILE`."""
        self._process = os.getpid()
        tables = container.entry(vmfb, container.LINKAGE)
        self._linkage = None if tables is None else Linkage.decode(tables)
        archives = Archives(parameters)
        archives.check(self._linkage.parameters if self._linkage else ())
        forks.never_free_in_children(self)
        with failing_as("cannot load the host module"):
            instance = iree.VmInstance()
            # Format version 1 has no way to wait for background work, so it gets no threads.
            driver = _driver("local-task" if self._linkage else "local-sync", self._process)
            self._device = driver.native.create_default_device()
            self._server = _Server(self._device, dispatches)
            self._module = iree.VmModule.copy_buffer(instance, vmfb)
            modules = [
                self._server.module(),
                iree.create_io_parameters_module(instance, *archives.providers()),
                iree.create_hal_module(instance, self._device),
                self._module,
            ]
            self._context = iree.VmContext(instance, modules)

    @property
    def is_inherited(self) -> bool:
        """Whether it was loaded before a fork, which left its threads behind."""
        return self._process != os.getpid()

    @property
    def may_have_state(self) -> bool:
        return self._linkage is None or self._linkage.has_state

    def call(
        self, signature: Signature, inputs: Sequence[NDArray[Any]], on_dispatch: OnDispatch
    ) -> list[NDArray[Any]]:
        """Run a function on inputs that match its signature. They may have any layout."""
        arguments = iree.VmVariantList(len(inputs))
        results = iree.VmVariantList(len(signature.outputs))
        with self._server.serving(on_dispatch), failing_as(f"@{signature.name} failed"):
            for array, value_type in zip(inputs, signature.inputs, strict=True):
                self._push(arguments, array, value_type)
            try:
                self._invoke(signature.name, arguments, results)
            finally:
                if self._linkage and self._linkage.has_state:
                    self._invoke(SETTLE, iree.VmVariantList(0), iree.VmVariantList(0))
            return [_output(results, *each) for each in enumerate(signature.outputs)]

    def _invoke(
        self, function: str, arguments: iree.VmVariantList, results: iree.VmVariantList
    ) -> None:
        self._context.invoke(self._module.lookup_function(function), arguments, results)

    def _push(self, arguments: iree.VmVariantList, array: NDArray[Any], kind: ValueType) -> None:
        if kind.is_scalar and array.dtype.kind in "biu":
            arguments.push_int(int(array.astype(np.int64)))
        elif kind.is_scalar:
            arguments.push_float(float(array))
        else:
            if place := place_of(array):
                memory = place.allocation.bytes[place.offset :][: array.nbytes]
                buffer = self._device.from_dlpack_capsule(memory.__dlpack__()).get_buffer()
            else:
                buffer, elements = _allocate(self._device, array.size, kind.dtype)
                elements.reshape(array.shape)[...] = array
            arguments.push_ref(iree.HalBufferView(buffer, array.shape, _hal_type(kind)).ref)


class _Driver:
    def __init__(self, name: str) -> None:
        self.native = iree._binding.create_hal_driver(name)
        forks.never_free_in_children(self)


@cache
def _driver(name: str, process: int) -> _Driver:
    """A driver owns the CPU's threads, so each process needs its own."""
    return _Driver(name)


class _Server:
    """The module `amdaie`. It holds no reference to the context, which holds one to it."""

    def __init__(self, device: iree.HalDevice, dispatches: Sequence[Dispatch]) -> None:
        self._device = device
        self._dispatches = dispatches
        self._on_dispatch: OnDispatch | None = None
        self._failure: BaseException | None = None

    def module(self) -> iree.VmModule:
        interface = iree.PyModuleInterface("amdaie", lambda _: self)
        interface.export("launch", "0Irr_r", _Server._launch)
        interface.export("note", "0Ir_v", _Server._note)
        return interface.create()

    @contextmanager
    def serving(self, on_dispatch: OnDispatch) -> Iterator[None]:
        self._on_dispatch = on_dispatch
        try:
            yield
        except Error:
            if self._failure is None:
                raise
            raise self._failure from None
        finally:
            self._on_dispatch = self._failure = None

    @contextmanager
    def _keeping_failures(self) -> Iterator[None]:
        """IREE turns an exception into text, so the exception itself goes round it."""
        try:
            yield
        except BaseException as failure:
            self._failure = failure
            raise RuntimeError("the dispatch failed") from None

    def _note(self, ordinal: int, numbers: iree.VmRef) -> None:
        with self._keeping_failures():
            dispatch = self._dispatches[ordinal]
            macs, _ = dispatch.filled(_integers(numbers))
            self._tell(dispatch, macs, ())

    def _launch(self, ordinal: int, buffers: iree.VmRef, numbers: iree.VmRef) -> iree.VmRef:
        with self._keeping_failures():
            dispatch, results = self._dispatches[ordinal], iree.VmVariantList(0)
            memory = _HalBuffers(self._device, buffers.deref(iree.VmVariantList), results)
            self._tell(dispatch, *operands_of(dispatch, _integers(numbers), memory))
            return results.ref

    def _tell(self, dispatch: Dispatch, macs: int, operands: Sequence[Operand]) -> None:
        # An initializer may call a function while the module loads. That is part of no run.
        if self._on_dispatch is not None:
            self._on_dispatch(dispatch, macs, operands)
        elif operands:
            raise Error(f"{dispatch.name} cannot run while the module is being loaded")


@dataclass(frozen=True)
class _HalBuffers:
    device: iree.HalDevice
    sources: iree.VmVariantList
    results: iree.VmVariantList

    def source(self, place: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return _mapped(self.sources.get_as_object(place, iree.HalBuffer), dtype)

    def next_result(self, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        buffer, elements = _allocate(self.device, count, dtype)
        self.results.push_ref(buffer.ref)
        return elements


def _integers(numbers: iree.VmRef) -> list[int]:
    values = numbers.deref(iree.VmVariantList)
    return [int(values.get_variant(place)) for place in range(len(values))]


def _allocate(
    device: iree.HalDevice, count: int, dtype: np.dtype[Any]
) -> tuple[iree.HalBuffer, NDArray[Any]]:
    size = count * dtype.itemsize
    try:
        buffer = device.allocator.allocate_buffer(_MEMORY_TYPE, _USAGE, size)
    except (RuntimeError, TypeError):  # The second for a size past 64 bits.
        raise Error(f"out of memory for a tensor of {size:,} bytes") from None
    return buffer, _mapped(buffer, dtype)[:count]


def _mapped(buffer: iree.HalBuffer, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The buffer's own memory, flat."""
    if not (count := buffer.byte_length() // dtype.itemsize):
        return np.empty(0, dtype)
    content: NDArray[Any] = buffer.map().asarray([count * dtype.itemsize], np.dtype(np.uint8))
    return content.view(dtype)


def _hal_type(kind: ValueType) -> iree.HalElementType:
    if kind.dtype.kind in "iu":  # Without a sign, which suits a signature with either.
        return iree.HalElementType[f"INT_{8 * kind.dtype.itemsize}"]
    return iree.dtypes.map_dtype_to_hal_element_type(kind.dtype)


def _output(results: iree.VmVariantList, place: int, kind: ValueType) -> NDArray[Any]:
    if kind.is_scalar:
        return np.array(results.get_variant(place)).astype(kind.dtype)
    view = results.get_as_object(place, iree.HalBufferView)
    elements = _mapped(view.get_buffer(), kind.dtype)
    return elements[: math.prod(view.shape)].reshape(view.shape).copy()
