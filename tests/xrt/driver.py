"""A stand-in for the kernel's `amdxdna` driver, which serves the ioctls of another process.

The structures are those of the kernel's `amdxdna_accel.h` and `drm.h`. The NPU has its own copy of
each buffer, which only a sync brings up to date, so a missing sync gives a wrong result.
"""

import contextlib
import errno
import itertools
import os
import socketserver
import struct
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

import numpy as np

from amdaie_passes.target import target_named
from tests.xrt.shared_array import SharedArray

COMPLETED, TIMEOUT, NEW = 4, 8, 1
"""A command ends in one of these states. Linux 6.14 leaves a command that hangs at NEW."""

_MODELS = {"npu1": ("0x1502", "RyzenAI-npu1"), "npu2": ("0x17f0", "NPU Gorgon Point 1")}
_HOST, _HEAP, _IN_HEAP = 1, 2, 3
_NO_ADDRESS = (1 << 64) - 1
_HEAP_ALIGNMENT = 32 << 10
_METADATA_QUERY, _KERNELS_SETTING = 1, 0


@dataclass
class _Buffer:
    kind: int
    address: int
    """This is both the NPU's address for it and its offset in the device node."""
    on_npu: np.ndarray


@dataclass
class _Context:
    is_broken: bool
    pdis: list[bytes] = field(default_factory=list)
    streams: set[int] = field(default_factory=set)
    runs: list[Future] = field(default_factory=list)


class _Memory:
    """It reads and writes the caller's memory, as the kernel does."""

    def __init__(self, file):
        self._file = file.fileno()

    def read(self, address, layout):
        return struct.unpack(layout, os.pread(self._file, struct.calcsize(layout), address))

    def write(self, address, layout, *values):
        os.pwrite(self._file, struct.pack(layout, *values), address)


def _fail(code):
    raise OSError(code, os.strerror(code))


class Driver:
    """A test may set and read the public attributes between its requests."""

    def __init__(self, folder: Path, target: str):
        self.npu = SharedArray(target)
        self.most_contexts = target_named(target).contexts
        self.heap_bytes, self.host_bytes = 64 << 20, 1 << 32
        self.before_run = lambda: None
        self.hang_state = TIMEOUT
        self.interrupted_waits = 0
        """The next so many waits fail as if a signal had come."""
        self.contexts = {}
        self.contexts_made = self.synced_bytes = self.waits = self.streams_outliving_contexts = 0
        self._drops_together = target_named(target).drops_contexts_together
        self._has_dropped_one = False
        self._buffers = {}
        self._handles = itertools.count(1)
        self._end = self._heap = 0
        self._node = _make_files(folder, target).open("r+b", buffering=0)
        self._firmware = ThreadPoolExecutor(1)
        self._server = socketserver.ThreadingUnixStreamServer(str(folder / "socket"), self._serve)
        self._server.daemon_threads = True
        Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._firmware.shutdown()
        self._node.close()

    def _serve(self, connection, *_):
        process, number, argument = struct.unpack("3Q", connection.recv(24))
        handlers = {
            0x09: self._close_buffer,
            0x40: self._create_context,
            0x41: self._destroy_context,
            0x42: self._configure_context,
            0x43: self._create_buffer,
            0x44: self._describe_buffer,
            0x45: self._sync,
            0x46: self._execute,
            0x47: self._describe_array,
            0xC0: lambda *_: None,  # A context's sync object goes.
            0xCA: self._wait,
        }
        try:
            with Path(f"/proc/{process}/mem").open("r+b", buffering=0) as memory:
                handlers.get(number, lambda *_: _fail(errno.EINVAL))(_Memory(memory), argument)
            code = 0
        except OSError as error:
            code = error.errno
        with contextlib.suppress(BrokenPipeError):  # A signal has ended the caller's wait.
            connection.sendall(struct.pack("i", code))

    def _describe_array(self, memory, argument):
        query, _, answer = memory.read(argument, "IIQ")
        if query != _METADATA_QUERY:
            _fail(errno.EOPNOTSUPP)
        memory.write(answer + 16, "H", 4)  # The shim reads only the rows of cores.

    def _create_buffer(self, memory, argument):
        size, kind = memory.read(argument + 16, "QI")
        if kind == _IN_HEAP:
            address = self._room_in_heap(size)
        else:
            held = sum(len(each.on_npu) for each in self._buffers.values() if each.kind == _HOST)
            if kind == _HOST and held + size > self.host_bytes:
                _fail(errno.ENOMEM)
            address = self._end + os.sysconf("SC_PAGESIZE")
            self._end = address + size + -size % os.sysconf("SC_PAGESIZE")
            self._node.truncate(self._end)
            self._heap = address if kind == _HEAP else self._heap
        handle = next(self._handles)
        on_npu = np.full(0 if kind == _HEAP else size, 0x55, np.uint8)
        self._buffers[handle] = _Buffer(kind, address, on_npu)
        memory.write(argument + 28, "I", handle)

    def _room_in_heap(self, size):
        taken = (each for each in self._buffers.values() if each.kind == _IN_HEAP)
        start = self._heap
        for other in sorted(taken, key=lambda each: each.address):
            if start + size <= other.address:
                break
            start = other.address + len(other.on_npu) + -len(other.on_npu) % _HEAP_ALIGNMENT
        return start if start + size <= self._heap + self.heap_bytes else _fail(errno.ENOSPC)

    def _describe_buffer(self, memory, argument):
        buffer = self._buffers[memory.read(argument + 16, "I")[0]]
        offset = _NO_ADDRESS if buffer.kind == _IN_HEAP else buffer.address
        memory.write(argument + 24, "3Q", offset, _NO_ADDRESS, buffer.address)

    def _close_buffer(self, memory, argument):
        del self._buffers[memory.read(argument, "I")[0]]

    def _sync(self, memory, argument):
        handle, is_to_host, offset, size = memory.read(argument, "IIQQ")
        buffer = self._buffers[handle]
        part, address = buffer.on_npu[offset : offset + size], buffer.address + offset
        if is_to_host:
            os.pwrite(self._node.fileno(), part, address)
        else:
            os.preadv(self._node.fileno(), [part], address)
        self.synced_bytes += size

    def _create_context(self, memory, argument):
        if len(self.contexts) >= self.most_contexts:
            _fail(errno.EINVAL)
        handle = next(self._handles)
        self.contexts[handle] = _Context(is_broken=self._drops_together and self._has_dropped_one)
        self.contexts_made += 1
        memory.write(argument + 48, "II", handle, handle)

    def _configure_context(self, memory, argument):
        handle, setting, table = memory.read(argument, "IIQ")
        if setting != _KERNELS_SETTING:
            _fail(errno.EOPNOTSUPP)
        (count,) = memory.read(table, "H")
        images = [self._buffers[each] for each in memory.read(table + 8, "I4x" * count)]
        self.contexts[handle].pdis = [image.on_npu.tobytes() for image in images]

    def _destroy_context(self, memory, argument):
        context = self.contexts.pop(memory.read(argument, "I")[0])
        self.streams_outliving_contexts += len(context.streams & self._buffers.keys())
        self._has_dropped_one = bool(self.contexts)

    def _execute(self, memory, argument):
        handle, _, command = memory.read(argument + 16, "IIQ")
        context, packet = self.contexts[handle], self._buffers[command].address
        if context.is_broken:
            _fail(errno.ENOENT)
        fields = struct.unpack("<IIQQI5Q", os.pread(self._node.fileno(), 68, packet))
        header, kernel_mask, _, stream_address, stream_bytes, *addresses = fields
        kernel = kernel_mask.bit_length() - 1
        stream_handle, stream = self._at(stream_address)
        context.streams.add(stream_handle)
        buffers = [self._at(address)[1] for address in addresses]

        def run():
            self.before_run()
            instructions = stream[:stream_bytes].tobytes()
            is_done = self.npu.run((handle, kernel), context.pdis[kernel], instructions, buffers)
            state = COMPLETED if is_done else self.hang_state
            os.pwrite(self._node.fileno(), struct.pack("I", header & ~0xF | state), packet)

        memory.write(argument + 48, "Q", len(context.runs))
        context.runs.append(self._firmware.submit(run))

    def _at(self, address):
        """A slot that a run leaves unused may hold the address of a buffer that is gone."""
        for handle, buffer in self._buffers.items():
            if 0 <= address - buffer.address < len(buffer.on_npu):
                return handle, buffer.on_npu[address - buffer.address :]
        return None, np.empty(0, np.uint8)

    def _wait(self, memory, argument):
        handles, points, deadline = memory.read(argument, "QQq")
        run = self.contexts[memory.read(handles, "I")[0]].runs[memory.read(points, "Q")[0]]
        self.waits += 1
        if self.interrupted_waits:
            self.interrupted_waits -= 1
            _fail(errno.EINTR)
        if not wait([run], min(60, max(0, deadline - time.monotonic_ns()) / 1e9)).done:
            _fail(errno.ETIME)
        run.result()


def _make_files(folder, target):
    """Lays out sysfs as the driver does, and gives the device node."""
    model, name = _MODELS[target]
    npu = folder / "sys/devices/pci0000:00/0000:c5:00.1"
    (npu / "accel/accel0").mkdir(parents=True)
    entries = {"vendor": "0x1022", "device": model, "device_type": 0, "vbnv": name}
    for entry, value in {**entries, "fw_version": "1.5.5.391"}.items():
        (npu / entry).write_text(f"{value}\n")
    for listing in (folder / "sys/bus/pci/devices", folder / "sys/bus/pci/drivers/amdxdna"):
        listing.mkdir(parents=True)
        (listing / npu.name).symlink_to(npu)
    node = folder / "dev/accel/accel0"
    node.parent.mkdir(parents=True)
    node.touch()
    return node
