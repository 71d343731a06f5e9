"""The part of pyxrt that the runtime uses, backed by the emulator.

It takes only the signatures of XRT's `pyxrt.cpp`, and is as unforgiving as the driver: the NPU sees
what was synced and no more, contexts are few, and a fault is only a state that `wait` returns.
The tests under the real XRT cannot see a missing sync, since their memory is coherent.
"""

import mmap
import weakref
from enum import Enum
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from amdaie_flow.binary import xclbin as xclbin_format
from tests.xrt.shared_array import SharedArray

_DEVICE_NAMES = {"npu1": "NPU Phoenix", "npu2": "NPU Strix"}
_HOST_GROUP, _SRAM_GROUP = 0, 1

Direction = Enum("Direction", ["XCL_BO_SYNC_BO_TO_DEVICE", "XCL_BO_SYNC_BO_FROM_DEVICE"])
State = Enum("State", ["ERT_CMD_STATE_NEW", "ERT_CMD_STATE_COMPLETED", "ERT_CMD_STATE_TIMEOUT"])
Info = SimpleNamespace(name=object())


class Xclbin:
    def __init__(self, path):
        assert isinstance(path, str)
        self.contents = xclbin_format.decode(Path(path).read_bytes())

    def get_uuid(self):
        return self.contents.uuid


class Device:
    def __init__(self, driver, index):
        if driver.open_error or index != 0:
            raise RuntimeError(driver.open_error or "No such device with index")
        self.driver = driver
        self.registered = {}

    def get_info(self, key):
        return {Info.name: self.driver.device_name}[key]

    def register_xclbin(self, image):
        self.registered[image.get_uuid()] = image.contents


class Context:
    def __init__(self, device, uuid):
        self.driver = driver = device.driver
        if len(driver.live_contexts) >= driver.most_contexts:
            raise RuntimeError("DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed (err=-22)")
        driver.live_contexts.add(self)
        driver.contexts_made += 1
        self.pdis = device.registered[uuid].pdis
        self.identity = driver.contexts_made


class Buffer:
    cacheable, host_only = "cacheable", "host_only"

    def __init__(self, device, size, flags, group=None):
        if isinstance(device, Buffer):
            parent, view = device, slice(flags, flags + size)
            assert view.stop <= len(parent.on_host)
            self.kind, self.on_device = parent.kind, parent.on_device[view]
            return
        if not 0 < size <= device.driver.largest_buffer:
            raise RuntimeError("mmap failed (err=11): Resource temporarily unavailable")
        device.driver.buffers_made += 1
        self.kind = flags, group
        self.on_host = np.frombuffer(mmap.mmap(-1, size), np.uint8)  # Whole pages, as XRT maps.
        self.on_device = np.full(size, 0x55, np.uint8)

    def map(self):
        return memoryview(self.on_host)

    def sync(self, direction, size, offset):
        assert 0 < size <= len(self.on_host) - offset
        source, destination = self.on_host, self.on_device
        if direction is Direction.XCL_BO_SYNC_BO_FROM_DEVICE:
            source, destination = destination, source
        destination[offset : offset + size] = source[offset : offset + size]


class Kernel:
    def __init__(self, context, name):
        self.context = context
        names = [xclbin_format.kernel_name(index) for index in range(len(context.pdis))]
        self.index = names.index(name)

    def group_id(self, argument):
        return _SRAM_GROUP if argument == 1 else _HOST_GROUP


class Run:
    def __init__(self, kernel):
        self._kernel, self._arguments, self._state = kernel, {}, State.ERT_CMD_STATE_NEW

    def set_arg(self, index, value):
        self._arguments[index] = value

    def start(self):
        opcode, instructions, size, *buffers = map(self._arguments.get, sorted(self._arguments))
        assert opcode == 3
        assert instructions.kind == (Buffer.cacheable, _SRAM_GROUP)
        assert all(buffer.kind == (Buffer.host_only, _HOST_GROUP) for buffer in buffers)
        context, index = self._kernel.context, self._kernel.index
        stream, memories = instructions.on_device[:size], [each.on_device for each in buffers]
        is_complete = context.driver.npu.run(
            (context.identity, index), context.pdis[index], stream.tobytes(), memories
        )
        self._state = State.ERT_CMD_STATE_COMPLETED if is_complete else State.ERT_CMD_STATE_TIMEOUT

    def state(self):
        return self._state

    def wait(self, milliseconds):
        return self._state


class Driver:
    """What a test can set and observe. Put `.pyxrt` into `sys.modules`."""

    def __init__(self, target):
        self.npu = SharedArray(target)
        self.device_name = _DEVICE_NAMES[target]
        self.open_error = None
        self.most_contexts = 6
        self.largest_buffer = 1 << 32
        self.live_contexts = weakref.WeakSet()
        self.contexts_made = self.buffers_made = 0
        self.pyxrt = ModuleType("pyxrt")
        vars(self.pyxrt).update(
            enumerate_devices=lambda: 0 if self.open_error else 1,
            device=lambda index: Device(self, index),
            xclbin=Xclbin,
            hw_context=Context,
            kernel=Kernel,
            run=Run,
            bo=Buffer,
            xrt_info_device=Info,
            xclBOSyncDirection=Direction,
            ert_cmd_state=State,
        )
