"""The part of pyxrt that the runtime uses, backed by the emulator.

It takes only the signatures of XRT's `pyxrt.cpp`, and is as unforgiving as the driver: the NPU sees
what was synced and no more, contexts are few, and a fault is only a state that `wait` returns.
"""

import mmap
import weakref
from enum import Enum
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from amdaie_flow.binary import pdi, words
from amdaie_flow.binary import xclbin as xclbin_format
from amdaie_flow.emulator import Emulator, HardwareFault
from amdaie_passes.control.instructions import BlockWrite
from amdaie_passes.target import TileKind, registers
from tests.codegen.stand_in_peano import program_of

_DEVICE_NAMES = {"npu1": "NPU Phoenix", "npu2": "NPU Strix"}
_HOST_GROUP, _SRAM_GROUP = 0, 1

Direction = Enum("Direction", ["XCL_BO_SYNC_BO_TO_DEVICE", "XCL_BO_SYNC_BO_FROM_DEVICE"])
State = Enum("State", ["ERT_CMD_STATE_COMPLETED", "ERT_CMD_STATE_TIMEOUT"])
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
        driver = device.driver
        if len(driver.live_contexts) >= driver.most_contexts:
            raise RuntimeError("DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed (err=-22)")
        driver.live_contexts.add(self)
        driver.contexts_made += 1
        image = device.registered[uuid].pdi
        self.emulator = Emulator(driver.target)
        self.emulator.configure(image, _loaded_programs(image))


def _loaded_programs(image):
    """The stand-in Peano's machine code leads back to the IR that it was given."""
    programs = {}
    for write in pdi.decode(image):
        tile, offset = registers.locate(write.address)
        is_program = tile.kind is TileKind.CORE and offset == registers.PROGRAM_MEMORY
        if is_program and isinstance(write, BlockWrite):
            programs[tile] = program_of(words.pack(write.words, "a program"))
    return programs


class Buffer:
    cacheable, host_only = "cacheable", "host_only"

    def __init__(self, device, size, flags, group):
        if not 0 < size <= device.driver.largest_buffer:
            raise RuntimeError("mmap failed (err=11): Resource temporarily unavailable")
        device.driver.buffers_made += 1
        self.kind = flags, group
        self.on_host = np.frombuffer(mmap.mmap(-1, size), np.uint8)  # Whole pages, as XRT maps.
        self.on_host[:] = 0xAA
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
        assert name == "MLIR_AIE"
        self._context = context

    def group_id(self, argument):
        return _SRAM_GROUP if argument == 1 else _HOST_GROUP

    def __call__(self, opcode, instructions, size, *buffers):
        assert opcode == 3
        assert instructions.kind == (Buffer.cacheable, _SRAM_GROUP)
        assert all(buffer.kind == (Buffer.host_only, _HOST_GROUP) for buffer in buffers)
        stream = instructions.on_device[:size].tobytes()
        try:
            self._context.emulator.execute(stream, [buffer.on_device for buffer in buffers])
        except HardwareFault:
            return SimpleNamespace(wait=lambda: State.ERT_CMD_STATE_TIMEOUT)
        return SimpleNamespace(wait=lambda: State.ERT_CMD_STATE_COMPLETED)


class Driver:
    """What a test can set and observe. Put `.pyxrt` into `sys.modules`."""

    def __init__(self, target):
        self.target = target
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
            bo=Buffer,
            xrt_info_device=Info,
            xclBOSyncDirection=Direction,
            ert_cmd_state=State,
        )
