"""Runs the dispatches that the executable plugin sends. plugin/server.c is the other end.

All numbers are native 64-bit words. A call opens with the number of its bindings and their sizes.
We then send requests, each a kind, a binding and a size, to read or write the start of a binding,
and a last one that says how the call ended. frontend/plugin_calls.py gives the bindings' order.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from io import BufferedRWPair

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime import stored
from amdaie_flow.runtime.chain import Bytes
from amdaie_flow.runtime.choice import DeviceChoice, choose_device
from amdaie_flow.runtime.linkage import Linkage
from amdaie_flow.runtime.report import Recorder
from amdaie_flow.runtime.runner import Runner
from amdaie_passes.errors import Error

PROTOCOL = "1"

_PAYLOAD, _NUMBERS, _FIRST_SOURCE = range(3)
_WORD = np.dtype(np.int64)


class _Request(IntEnum):
    READ = 0
    WRITE = 1
    SUCCEED = 2
    FAIL = 3


@dataclass
class _Call:
    stream: BufferedRWPair
    sizes: list[int]
    numbers: list[int] = field(default_factory=list)
    sources: dict[int, NDArray[np.uint8]] = field(default_factory=dict)
    results: list[Bytes] = field(default_factory=list)

    def read(self, binding: int, size: int | None = None) -> NDArray[np.uint8]:
        size = self.sizes[binding] if size is None else size
        self.ask(_Request.READ, binding, size)
        return _receive(self.stream, size)

    def buffer(self, place: int) -> Bytes:
        if place not in self.sources:
            self.sources[place] = self.read(_FIRST_SOURCE + place)
        return self.sources[place]

    def next_output(self, size: int) -> Bytes:
        self.results.append(np.empty(size, np.uint8))
        return self.results[-1]

    def succeed(self) -> None:
        for binding, result in enumerate(self.results, len(self.sizes) - len(self.results)):
            self.ask(_Request.WRITE, binding, result.nbytes)
            self.stream.write(result.data)
        self.ask(_Request.SUCCEED)

    def ask(self, request: _Request, binding: int = 0, size: int = 0) -> None:
        self.stream.write(np.array([request, binding, size], _WORD).tobytes())
        self.stream.flush()


class _Module:
    def __init__(self, payload: bytes, device: str) -> None:
        contents = stored.decode(payload)
        target = contents.executable.target
        self._executable = contents.executable
        self._runner = Runner(contents.executable, contents.dispatches, Linkage())
        name = choose_device(device, needs_emulator=False)
        self._device = DeviceChoice(name).open(contents.executable)
        self._runner.move_to(self._device, name, Recorder(self._executable, name))
        if name == "npu":
            print(f"Running on the NPU ({target.name}).", file=sys.stderr)
        else:
            notice = f"Running on the emulator ({target.name}): times are its own, not an NPU's."
            print(notice, file=sys.stderr)

    def run(self, call: _Call) -> None:
        ordinal, *call.numbers = call.read(_NUMBERS).view(_WORD).tolist()
        self._runner.run(ordinal, call, self._device, Recorder(self._executable, "npu"))


def serve(stream: BufferedRWPair, device: str) -> None:
    """Serves until the plugin is unloaded. One tool may load several modules."""
    modules: dict[bytes, _Module] = {}
    for call in _calls(stream):
        try:
            header = call.read(_PAYLOAD, stored.HEADER_BYTES).tobytes()  # It holds a checksum.
            if header not in modules:
                modules[header] = _Module(call.read(_PAYLOAD).tobytes(), device)
            modules[header].run(call)
        except Error as error:
            print(f"error: {error}", file=sys.stderr)
            call.ask(_Request.FAIL)
        else:
            call.succeed()


def _calls(stream: BufferedRWPair) -> Iterator[_Call]:
    while stream.peek():
        count = _receive(stream, _WORD.itemsize).view(_WORD).item()
        yield _Call(stream, _receive(stream, count * _WORD.itemsize).view(_WORD).tolist())


def _receive(stream: BufferedRWPair, size: int) -> NDArray[np.uint8]:
    content = np.empty(size, np.uint8)
    if stream.readinto(content.data) != size:
        raise ConnectionError("the plugin hung up in the middle of a call")
    return content
