"""The NPU as a device, through XRT's Python bindings."""

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary import xclbin
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.resident import Allocation, place_of
from amdaie_flow.runtime.xrt_footprint import Footprint, footprint
from amdaie_flow.runtime.xrt_setup import import_pyxrt, locked_memory_problem, npu_present, open_npu
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

__all__ = ["XrtDevice", "allocate", "npu_present"]

_RUN_TRANSACTION = 3
"""The kernel's opcode for a TXN instruction stream."""
_INSTRUCTIONS_ARGUMENT = 1
_HOST_GROUP = 0

_KEPT_CONTEXTS = 4
"""npu1 has six, for all processes together."""
_KEPT_STREAMS = 32

_XRT_ERRORS = (RuntimeError, MemoryError, OSError)


class XrtDevice:
    """All of them in a process share one NPU, with its contexts and its buffers."""

    def __init__(self, target: Target) -> None:
        self._npu = _shared_npu(import_pyxrt())
        found = self._npu.target.name
        if found != target.name:
            raise Error(
                f"the module was compiled for {target.name}, but this machine's NPU is {found}; "
                f"compile it again with --target {found}, or pass --device emulator"
            )

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> None:
        self._npu.execute(configuration, instructions, buffers)


def allocate(size: int) -> Allocation:
    """Memory that runs use where it lies."""
    buffer = _shared_npu(import_pyxrt()).host_buffer(size)
    return Allocation(buffer.bytes, buffer)


class _Buffer:
    """Memory that the NPU can reach. Caches are not coherent with it, hence the syncs."""

    def __init__(self, pyxrt: ModuleType, device: Any, size: int, flags: Any, group: int) -> None:
        try:
            self.handle = pyxrt.bo(device, size, flags, group)
        except _XRT_ERRORS as error:
            advice = locked_memory_problem() or "free some memory, or run smaller operands."
            raise Error(f"XRT cannot allocate {size} bytes ({error}): {advice}") from None
        self.size, self.device = size, device
        self.bytes = np.frombuffer(self.handle.map(), np.uint8)
        self._directions = pyxrt.xclBOSyncDirection

    def upload(self, data: NDArray[np.uint8]) -> None:
        self.bytes[: len(data)] = data
        if len(data):
            self.flush(0, len(data))

    def flush(self, start: int, length: int) -> None:
        self.handle.sync(self._directions.XCL_BO_SYNC_BO_TO_DEVICE, length, start)

    def download(self, data: NDArray[np.uint8]) -> None:
        self.handle.sync(self._directions.XCL_BO_SYNC_BO_FROM_DEVICE, len(data), 0)
        data[:] = self.bytes[: len(data)]


class _Context:
    """A configuration loaded on the NPU, with the instruction streams that ran on it lately."""

    def __init__(self, pyxrt: ModuleType, device: Any, image: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "design.xclbin")
            path.write_bytes(image)
            self._xclbin = pyxrt.xclbin(str(path))
        device.register_xclbin(self._xclbin)
        self._context = pyxrt.hw_context(device, self._xclbin.get_uuid())
        self._kernel = pyxrt.kernel(self._context, xclbin.KERNEL_NAME)
        group = self._kernel.group_id(_INSTRUCTIONS_ARGUMENT)
        # No reference back to self: the driver must get the context back as soon as it is dropped.
        self._uploaded = lru_cache(_KEPT_STREAMS)(partial(_upload_stream, pyxrt, device, group))

    def run(self, instructions: bytes, buffers: Sequence[_Buffer]) -> Any:
        """Gives the state in which the run ended."""
        stream = self._uploaded(instructions).handle
        handles = (buffer.handle for buffer in buffers)
        return self._kernel(_RUN_TRANSACTION, stream, len(instructions), *handles).wait()


def _upload_stream(pyxrt: ModuleType, device: Any, group: int, instructions: bytes) -> _Buffer:
    buffer = _Buffer(pyxrt, device, len(instructions), pyxrt.bo.cacheable, group)
    buffer.upload(np.frombuffer(instructions, np.uint8))
    return buffer


class _Npu:
    def __init__(self, pyxrt: ModuleType) -> None:
        self._pyxrt = pyxrt
        self._device, self.target = open_npu(pyxrt)
        self._in_use = threading.Lock()
        self._contexts: dict[str, _Context] = {}
        """By the configuration's hash, the least recently used first."""
        self._buffers: dict[int, _Buffer] = {}
        self._footprint = lru_cache(_KEPT_STREAMS)(partial(footprint, target=self.target))

    def execute(
        self, configuration: Configuration, instructions: bytes, arrays: Sequence[NDArray[Any]]
    ) -> None:
        touched = self._footprint(instructions)
        _check_buffers(arrays, touched, self.target)
        contents = [array.reshape(-1).view(np.uint8) for array in arrays]
        with self._in_use:
            # It is put back only after a good run: a failed one leaves the array in any state.
            context = self._contexts.pop(configuration.hash, None) or self._load(configuration)
            try:
                buffers = [
                    self._resident(data) or self._upload(index, data)
                    for index, data in enumerate(contents)
                ]
                state = context.run(instructions, buffers)
                if state != self._pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
                    raise Error(
                        f"the NPU did not complete the run: it ended in {state.name}. `sudo dmesg` "
                        "has the driver's account, and --device emulator names the cause of a hang"
                    )
                for index in touched.written:
                    buffers[index].download(contents[index])
            except _XRT_ERRORS as error:
                raise Error(f"XRT fails to run on the NPU ({error}); see `sudo dmesg`") from None
            self._contexts[configuration.hash] = context

    def host_buffer(self, size: int) -> _Buffer:
        return _Buffer(self._pyxrt, self._device, size, self._pyxrt.bo.host_only, _HOST_GROUP)

    def _resident(self, data: NDArray[np.uint8]) -> _Buffer | None:
        """The buffer that `data` is the start of, brought up to date."""
        if (place := place_of(data)) is None or place.offset:
            return None
        buffer = place.allocation.on_npu
        if not isinstance(buffer, _Buffer) or buffer.device is not self._device:
            return None
        for start, length in place.allocation.take_stale():
            buffer.flush(start, length)
        return buffer

    def _upload(self, index: int, data: NDArray[np.uint8]) -> _Buffer:
        if index not in self._buffers or self._buffers[index].size < len(data):
            self._buffers.pop(index, None)
            self._buffers[index] = self.host_buffer(max(1, len(data)))
        self._buffers[index].upload(data)
        return self._buffers[index]

    def _load(self, configuration: Configuration) -> _Context:
        image = _linked(configuration, self.target).xclbin(self.target)
        while True:
            if len(self._contexts) < _KEPT_CONTEXTS:
                try:
                    return _Context(self._pyxrt, self._device, image)
                except _XRT_ERRORS as error:
                    if not self._contexts:
                        raise Error(
                            f"XRT cannot load the design ({error}). Other programs may hold all "
                            "the NPU's contexts: `xrt-smi examine -r aie-partitions` lists them"
                        ) from None
            del self._contexts[next(iter(self._contexts))]


_shared_npu = cache(_Npu)


def _linked(configuration: Configuration, target: Target) -> Configuration:
    if configuration.elfs.keys() >= configuration.cores.keys():
        return configuration
    from amdaie_flow.codegen.peano import require_peano

    return replace(configuration, elfs=require_peano().link(target, configuration.cores))


def _check_buffers(arrays: Sequence[NDArray[Any]], touched: Footprint, target: Target) -> None:
    if len(arrays) > target.max_buffers:
        raise Error(f"a run has {len(arrays)} buffers; {target.name} takes {target.max_buffers}")
    for index, array in enumerate(arrays):
        if not array.flags.c_contiguous:
            raise Error(f"buffer {index} is not contiguous")
    for index, size in touched.sizes.items():
        present = arrays[index].nbytes if index < len(arrays) else 0
        if present < size:
            raise Error(f"the run needs {size} bytes in buffer {index}, which has {present}")
    for index in touched.written:
        if not arrays[index].flags.writeable:
            raise Error(f"the run writes to buffer {index}, which is read-only")
        if any(
            np.may_share_memory(arrays[index], arrays[other]) for other in touched.written - {index}
        ):
            raise Error(f"buffer {index} overlaps another that the run writes to")
