"""Runs the host module under iree.runtime, and serves its calls to us.

The host module imports these functions, whose names and types are part of the stored format:

    amdaie.launch(ordinal: i64, buffers: list<hal.buffer>, numbers: list<i64>) -> list<hal.buffer>
    amdaie.note(ordinal: i64, numbers: list<i64>)
    amdaie.evaluate, whose type is that of amdaie.launch

`launch` runs a chain on the NPU and returns its outputs. `note` says that a CPU dispatch runs.
`evaluate` runs the reference of a kernel that was written in Python.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from iree import runtime as iree
from numpy.typing import NDArray

from amdaie_flow.runtime import forks
from amdaie_flow.runtime.archives import Archives
from amdaie_flow.runtime.blob import repeated
from amdaie_flow.runtime.chain import Bytes, Call
from amdaie_flow.runtime.container import CONSTANTS, LINKAGE, Container
from amdaie_flow.runtime.iree_status import failing_as
from amdaie_flow.runtime.linkage import SETTLE, Linkage, Value
from amdaie_flow.runtime.resident import aligned_zeros, place_of
from amdaie_flow.runtime.signature import Signature, ValueType
from amdaie_passes.errors import Error


class Listener(Protocol):
    """It serves the host module's calls during one call of a function."""

    def note(self, ordinal: int, numbers: Sequence[int]) -> None: ...

    def launch(self, ordinal: int, call: Call) -> None: ...

    def evaluate(self, ordinal: int, call: Call) -> None: ...


_MEMORY_TYPE = iree.MemoryType.DEVICE_LOCAL | iree.MemoryType.HOST_VISIBLE
_USAGE = iree.BufferUsage.DEFAULT | iree.BufferUsage.MAPPING

# IREE's objects refer to each other in ways that Python's collector cannot see, so those that are
# alive at exit, which the system frees anyway, would be listed as leaks.
iree._binding.disable_leak_checker()


class Host:
    """A loaded host module's globals keep their values from call to call."""

    def __init__(self, container: Container, parameters: Sequence[str | Path] = ()) -> None:
        """`parameters` are weight archives, each `FILE` or `SCOPE=FILE`."""
        self._process, self._container = os.getpid(), container
        self._is_linked = LINKAGE in container
        tables = container.read(LINKAGE).tobytes() if self._is_linked else None
        self.linkage = Linkage() if tables is None else Linkage.decode(tables)
        self._archives = archives = Archives(parameters)
        archives.check(self.linkage.parameters)
        forks.never_free_in_children(self)
        with failing_as("cannot load the host module"):
            instance = iree.VmInstance()
            name = "local-task" if self.linkage.is_threaded else "local-sync"
            driver = _driver(name, self._process)
            self._device = driver.native.create_default_device()
            self._server = _Server(self._device)
            self._module = iree.VmModule.wrap_buffer(instance, _host_module(container))
            modules = [
                self._server.module(),
                iree.create_io_parameters_module(instance, *archives.providers()),
                iree.create_hal_module(instance, self._device),
                self._module,
            ]
            self._context = iree.VmContext(instance, modules)

    @property
    def is_inherited(self) -> bool:
        """Tells whether it was loaded before a fork, which left its threads behind."""
        return self._process != os.getpid()

    @property
    def may_have_state(self) -> bool:
        return not self._is_linked or self.linkage.has_state or bool(self.linkage.states)

    def read_weight(self, value: Value) -> Bytes:
        if value.parts:
            joined, column = np.empty(value.size, np.uint8).reshape(value.rows, -1), 0
            for part in value.parts:
                matrix = self.read_weight(part).reshape(value.rows, -1)
                joined[:, column : (column := column + matrix.shape[1])] = matrix
            return joined.reshape(-1)
        if value.function is not None:
            with failing_as("cannot read a weight from the host module"):
                self._invoke(value.function, iree.VmVariantList(0), result := iree.VmVariantList(1))
            return _mapped(result.get_as_object(0, iree.HalBuffer), np.dtype(np.uint8))
        if value.parameter is not None:
            return self._archives.read(value.parameter)
        if value.offset is not None:
            return self._container.read(CONSTANTS, value.offset, value.size)
        return repeated(bytes.fromhex(value.splat or "00"), value.size)

    def call(
        self, signature: Signature, inputs: Sequence[NDArray[Any]], listener: Listener
    ) -> list[NDArray[Any]]:
        """Run a function on inputs that match its signature. They may have any layout."""
        arguments = iree.VmVariantList(len(inputs))
        results = iree.VmVariantList(len(signature.outputs))
        with self._server.serving(listener), failing_as(f"@{signature.name} failed"):
            for array, value_type in zip(inputs, signature.inputs, strict=True):
                self._push(arguments, array, value_type)
            try:
                self._invoke(signature.name, arguments, results)
            finally:
                if self.linkage.has_state:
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


def _host_module(container: Container) -> Bytes:
    """IREE uses the module's own constants where they lie, if they are aligned."""
    content, start = aligned_zeros(container.host_module_size), 0
    for chunk in container.blob.chunks(len(content)):
        content[start : (start := start + len(chunk))] = chunk
    return content


class _Driver:
    def __init__(self, name: str) -> None:
        self.native = iree._binding.create_hal_driver(name)
        forks.never_free_in_children(self)


@cache
def _driver(name: str, process: int) -> _Driver:
    """A driver owns the CPU's threads, so each process needs its own."""
    return _Driver(name)


class _Server:
    """This is the module `amdaie`. It holds no reference to the context, which holds one to it."""

    def __init__(self, device: iree.HalDevice) -> None:
        self._device = device
        self._listener: Listener | None = None
        self._failure: BaseException | None = None

    def module(self) -> iree.VmModule:
        interface = iree.PyModuleInterface("amdaie", lambda _: self)
        interface.export("launch", "0Irr_r", _Server._launch)
        interface.export("evaluate", "0Irr_r", _Server._evaluate)
        interface.export("note", "0Ir_v", _Server._note)
        return interface.create()

    @contextmanager
    def serving(self, listener: Listener) -> Iterator[None]:
        self._listener = listener
        try:
            yield
        except Error:
            if self._failure is None:
                raise
            raise self._failure from None
        finally:
            self._listener = self._failure = None

    @contextmanager
    def _keeping_failures(self) -> Iterator[None]:
        """IREE turns an exception into text, so the exception itself goes round it."""
        try:
            yield
        except BaseException as failure:
            self._failure = failure
            raise RuntimeError("the dispatch failed") from None

    def _note(self, ordinal: int, numbers: iree.VmRef) -> None:
        # An initializer may call a function while the module loads. That is part of no run.
        if self._listener is not None:
            with self._keeping_failures():
                self._listener.note(ordinal, _integers(numbers))

    def _launch(self, ordinal: int, buffers: iree.VmRef, numbers: iree.VmRef) -> iree.VmRef:
        return self._serve("launch", ordinal, buffers, numbers)

    def _evaluate(self, ordinal: int, buffers: iree.VmRef, numbers: iree.VmRef) -> iree.VmRef:
        return self._serve("evaluate", ordinal, buffers, numbers)

    def _serve(
        self, method: str, ordinal: int, buffers: iree.VmRef, numbers: iree.VmRef
    ) -> iree.VmRef:
        with self._keeping_failures():
            if self._listener is None:
                raise Error("a kernel cannot run while the module is being loaded")
            call = _HalCall(self._device, buffers.deref(iree.VmVariantList), _integers(numbers))
            getattr(self._listener, method)(ordinal, call)
            return call.outputs.ref


@dataclass(frozen=True)
class _HalCall:
    device: iree.HalDevice
    buffers: iree.VmVariantList
    numbers: list[int]
    outputs: iree.VmVariantList = field(default_factory=lambda: iree.VmVariantList(0))
    _mapped: dict[int, Bytes] = field(default_factory=dict)

    def buffer(self, place: int) -> Bytes:
        if place not in self._mapped:
            buffer = self.buffers.get_as_object(place, iree.HalBuffer)
            self._mapped[place] = _mapped(buffer, np.dtype(np.uint8))
        return self._mapped[place]

    def next_output(self, size: int) -> Bytes:
        buffer, content = _allocate(self.device, size, np.dtype(np.uint8))
        self.outputs.push_ref(buffer.ref)
        return content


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
    """Gives the buffer's own memory, flat."""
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
