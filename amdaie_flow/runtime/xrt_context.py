"""The driver has few hardware contexts for all processes, so ours are pooled."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any

from amdaie_flow.binary import xclbin
from amdaie_flow.runtime.sequencer import Context, Run
from amdaie_flow.runtime.xrt_buffers import Buffer, HeapFull, StreamBuffer
from amdaie_flow.runtime.xrt_wait import XRT_ERRORS, run_to_end
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

_RUN_TRANSACTION = 3
"""This opcode makes the kernel run a TXN instruction stream."""
_INSTRUCTIONS_ARGUMENT = 1


class _HardwareContext:
    def __init__(self, pyxrt: ModuleType, device: Any, pdis: Sequence[bytes], target: Target):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "design.xclbin")
            path.write_bytes(xclbin.encode(pdis, target))
            image = pyxrt.xclbin(str(path))
        device.register_xclbin(image)
        self._context = pyxrt.hw_context(device, image.get_uuid())
        self.kernels = [
            pyxrt.kernel(self._context, xclbin.kernel_name(index)) for index in range(len(pdis))
        ]
        group = self.kernels[0].group_id(_INSTRUCTIONS_ARGUMENT)
        self.streams = StreamBuffer(pyxrt, device, group, target)

    def release(self) -> None:
        """XRT has been seen to crash if a context goes before what was made for it."""
        self.streams.release()
        self.kernels.clear()
        self._context = None


class ContextPool:
    """`pdis_of` gives a context's PDIs, with their cores' programs."""

    def __init__(
        self,
        pyxrt: ModuleType,
        device: Any,
        target: Target,
        pdis_of: Callable[[Context], Sequence[bytes]],
    ) -> None:
        self._pyxrt, self._device, self._target = pyxrt, device, target
        self._pdis_of = pdis_of
        self._live: dict[Context, _HardwareContext] = {}
        """The least recently used comes first."""

    def run(self, run: Run, arguments: Sequence[Any], buffers: Sequence[Buffer]) -> float:
        """`arguments` are handles into `buffers`. Gives the seconds from the start to the end."""
        context, stream, size = self._prepare(run)
        command = self._pyxrt.run(context.kernels[run.kernel])
        for index, value in enumerate((_RUN_TRANSACTION, stream.handle, size, *arguments)):
            command.set_arg(index, value)
        start = perf_counter()
        run_to_end(self._pyxrt, command, (stream, buffers))
        return perf_counter() - start

    def release(self, contexts: Iterable[Context]) -> None:
        dropped = [context for context in contexts if context in self._live]
        if dropped and self._target.drops_contexts_together:
            dropped = list(self._live)
        for context in dropped:
            self._live.pop(context).release()

    def release_all(self) -> None:
        self.release(list(self._live))

    def _prepare(self, run: Run) -> tuple[_HardwareContext, Buffer, int]:
        """Older contexts make way when the driver has no context or no heap left."""
        while True:
            try:
                context = self._live.pop(run.context, None) or self._create(run.context)
                self._live[run.context] = context
                return context, *context.streams.upload(run.streams)
            except (HeapFull, *XRT_ERRORS) as error:
                others = [other for other in self._live if other is not run.context]
                if others:
                    self.release(others[:1])
                elif isinstance(error, HeapFull):
                    raise
                else:
                    raise Error(
                        f"XRT cannot load the design ({error}). Other programs may hold all "
                        "the NPU's contexts: `xrt-smi examine -r aie-partitions` lists them"
                    ) from None

    def _create(self, context: Context) -> _HardwareContext:
        pdis = self._pdis_of(context)
        # One context is left for other programs.
        if len(self._live) >= self._target.contexts - 1:
            self.release(list(self._live)[:1])
        return _HardwareContext(self._pyxrt, self._device, pdis, self._target)
