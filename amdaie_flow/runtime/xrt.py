"""The NPU serves as a device through XRT's Python bindings."""

import atexit
import os
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary import elf, xclbin
from amdaie_flow.runtime.device import Outcome, Part
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.resident import Allocation, place_of
from amdaie_flow.runtime.sequencer import Context, Sequencer
from amdaie_flow.runtime.xrt_buffers import Buffer, live_buffers
from amdaie_flow.runtime.xrt_context import ContextPool
from amdaie_flow.runtime.xrt_footprint import Footprint, footprint, merged
from amdaie_flow.runtime.xrt_setup import import_pyxrt, npu_present, open_npu
from amdaie_flow.runtime.xrt_wait import XRT_ERRORS, finish_interrupted_runs, keep_for_ever
from amdaie_passes.control.instructions import RegisterWrite
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

__all__ = ["XrtDevice", "allocate", "npu_present"]

_KEPT_PARTS = 4096


class XrtDevice:
    """All of them in a process share one NPU, with its contexts and its buffers.

    `configurations` share one context, and any other has its own.
    """

    def __init__(self, target: Target, configurations: Sequence[Configuration] = ()) -> None:
        self._npu = npu = _shared_npu(import_pyxrt())
        if npu.target.name != target.name:
            found = npu.target.name
            raise Error(
                f"the module was compiled for {target.name}, but this machine's NPU is {found}; "
                f"compile it again with --target {found}, or pass --device emulator"
            )
        programs = partial(_program_writes, target)
        self._sequencer = Sequencer(target, configurations, programs, npu.contexts)

    def allocate(self, size: int) -> Allocation:
        return self._npu.allocate(size)

    def begin_call(self) -> None:
        with self._npu.taking_turns():
            self._sequencer.starts_call = True

    def submit(self, parts: Sequence[Part], buffers: Sequence[NDArray[Any]]) -> Outcome:
        return self._npu.submit(self._sequencer, parts, buffers)

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> None:
        self.submit([Part(configuration, instructions)], buffers)


def allocate(size: int) -> Allocation:
    """Gives zeroed memory that runs use where it lies."""
    return _shared_npu(import_pyxrt()).allocate(size)


class _Argument(NamedTuple):
    buffer: Buffer
    offset: int
    copy_of: NDArray[np.uint8] | None
    """An array that lies in no allocation of this NPU is copied."""


class _Npu:
    def __init__(self, pyxrt: ModuleType) -> None:
        self._pyxrt = pyxrt
        self._device, self.target = open_npu(pyxrt)
        self.contexts: WeakValueDictionary[tuple[str, ...], Context] = WeakValueDictionary()
        self._pool = ContextPool(pyxrt, self._device, self.target, partial(_pdis, self.target))
        self._in_use = threading.Lock()
        self._staging: dict[int, Buffer] = {}
        self._footprint = lru_cache(_KEPT_PARTS)(partial(footprint, target=self.target))
        self._is_inherited = False
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def _close(self) -> None:
        if not self._is_inherited and self._in_use.acquire(blocking=False):
            self._pool.release_all()
            self._in_use.release()

    def _disown(self) -> None:
        """A child shares its parent's open device, so whatever it freed the parent would lose."""
        self._is_inherited = True
        keep_for_ever((self, list(live_buffers)))

    def _check_owned(self) -> None:
        if self._is_inherited:
            raise Error(
                "this process was forked after its parent opened the NPU, which they cannot share; "
                "start workers with multiprocessing's `spawn` method"
            )

    def allocate(self, size: int) -> Allocation:
        self._check_owned()
        buffer = Buffer(self._pyxrt, self._device, max(1, size))
        return Allocation(buffer.bytes[:size], buffer)

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """The NPU is idle when this is entered, as far as this process goes."""
        self._check_owned()
        with self._in_use:
            try:
                finish_interrupted_runs(self._pyxrt)
                yield
            except XRT_ERRORS as error:
                raise Error(f"XRT fails to run on the NPU ({error}); see `sudo dmesg`") from None

    def submit(
        self, sequencer: Sequencer, parts: Sequence[Part], arrays: Sequence[NDArray[Any]]
    ) -> Outcome:
        footprints = [self._footprint(each.instructions) for each in parts if not each.original]
        _check_buffers(arrays, footprints, self.target)
        with self.taking_turns():
            arguments = [self._argument(index, array) for index, array in enumerate(arrays)]
            waits = self._run(sequencer, parts, arguments)
            copied = sum(len(each.copy_of) for each in arguments if each.copy_of is not None)
            copied += _fetch(arguments, footprints)
            return Outcome(None, len(waits), copied, seconds=sum(waits))

    def _run(
        self, sequencer: Sequencer, parts: Sequence[Part], arguments: Sequence[_Argument]
    ) -> list[float]:
        """Gives the seconds that each run took."""
        buffers = [each.buffer for each in arguments]
        handles = [buffer.handle_at(offset) for buffer, offset, _ in arguments]
        try:
            return [self._pool.run(run, handles, buffers) for run in sequencer.runs(parts)]
        except BaseException as failure:
            _clear_frames(failure)
            # The array may hold anything now, and only a new context surely resets it.
            self._pool.release(sequencer.forget())
            raise

    def _argument(self, index: int, array: NDArray[Any]) -> _Argument:
        if place := place_of(array):
            buffer = place.allocation.on_npu
            if isinstance(buffer, Buffer) and buffer.device is self._device:
                for start, length in place.allocation.take_stale():
                    buffer.flush(start, length)
                return _Argument(buffer, place.offset, None)
        data = array.reshape(-1).view(np.uint8)
        if index not in self._staging or self._staging[index].size < len(data):
            self._staging.pop(index, None)
            self._staging[index] = Buffer(self._pyxrt, self._device, max(1, len(data)))
        buffer = self._staging[index]
        buffer.bytes[: len(data)] = data
        buffer.flush(0, len(data))
        return _Argument(buffer, 0, data)


_shared_npu = cache(_Npu)


def _clear_frames(failure: BaseException | None) -> None:
    """Whoever keeps the exception would otherwise keep its run, and so the run's context."""
    if failure is not None:
        traceback.clear_frames(failure.__traceback__)
        _clear_frames(failure.__context__)


def _fetch(arguments: Sequence[_Argument], footprints: Sequence[Footprint]) -> int:
    """Lets the host see what the NPU wrote, and gives the bytes that it had to copy."""
    copied = 0
    for index, (buffer, offset, copy_of) in enumerate(arguments):
        hulls = merged({hull for each in footprints for hull in each.hulls.get(index, ())})
        for start, stop in hulls:
            buffer.invalidate(offset + start, stop - start)
        if hulls and copy_of is not None:
            copy_of[:] = buffer.bytes[: len(copy_of)]
            copied += len(copy_of)
    return copied


def _linked(target: Target, configuration: Configuration) -> Configuration:
    if configuration.elfs.keys() >= configuration.cores.keys():
        return configuration
    from amdaie_flow.codegen.peano import require_peano
    from amdaie_flow.codegen.peano.limits import CoreOverflowError

    try:
        return replace(configuration, elfs=require_peano().link(target, configuration.cores))
    except CoreOverflowError as error:
        raise Error(
            f"{error}; compile the model where Peano is, and it is planned to fit"
        ) from None


def _pdis(target: Target, context: Context) -> list[bytes]:
    images = (_linked(target, each).xclbin(target) for each in context.configurations)
    return [xclbin.decode(image).pdi for image in images]


def _program_writes(target: Target, configuration: Configuration) -> list[RegisterWrite]:
    elfs = sorted(_linked(target, configuration).elfs.items())
    return [write for tile, file in elfs for write in elf.program_writes(target, tile, file)]


def _check_buffers(
    arrays: Sequence[NDArray[Any]], footprints: Sequence[Footprint], target: Target
) -> None:
    if len(arrays) > target.max_buffers:
        raise Error(f"a run has {len(arrays)} buffers; {target.name} takes {target.max_buffers}")
    for index, array in enumerate(arrays):
        if not array.flags.c_contiguous:
            raise Error(f"buffer {index} is not contiguous")
    for index, size in (item for each in footprints for item in each.sizes.items()):
        present = arrays[index].nbytes if index < len(arrays) else 0
        if present < size:
            raise Error(f"the run needs {size} bytes in buffer {index}, which has {present}")
    written = {index for each in footprints for index in each.written}
    for index in written:
        if not arrays[index].flags.writeable:
            raise Error(f"the run writes to buffer {index}, which is read-only")
        # A copy would hide from one buffer what the run writes to another.
        others = written if len(footprints) == 1 else range(len(arrays))
        if not place_of(arrays[index]) and any(
            np.may_share_memory(arrays[index], arrays[other]) for other in others if other != index
        ):
            raise Error(f"buffer {index} overlaps another that the run writes to")
