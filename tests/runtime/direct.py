"""Runs one kernel on NumPy arrays through the runtime, without a host module."""

from dataclasses import dataclass, field

import numpy as np

from amdaie_flow.runtime.chain import Chain, Source, Step
from amdaie_flow.runtime.device import Outcome
from amdaie_flow.runtime.dispatch import Argument, Dispatch
from amdaie_flow.runtime.linkage import Linkage, Value
from amdaie_flow.runtime.report import Recorder
from amdaie_flow.runtime.resident import Allocation
from amdaie_flow.runtime.runner import Runner


@dataclass
class BareDevice:
    """It hands each part to an `Emulator` that is configured already. Without one, it drops it."""

    emulator: object = None
    counters: list = field(default_factory=list)
    allocate = staticmethod(Allocation.on_host)

    def submit(self, parts, buffers):
        if self.emulator is not None:
            self.counters += self.emulator.execute_all([p.instructions for p in parts], buffers)
        return Outcome(None, 1, 0)


@dataclass
class ArrayCall:
    buffers: list
    outputs: list
    numbers: tuple = ()

    def buffer(self, place):
        return self.buffers[place]

    def next_output(self, size):
        return self.outputs.pop(0)[:size]


class DirectKernel:
    """The arrays are contiguous. Those at the positions in `constants` count as weights."""

    def __init__(self, executable, arrays, constants=()):
        (kernel,) = executable.kernels
        self._executable = executable
        self._written = [at for at, each in enumerate(kernel.program.arguments) if each.is_written]
        self._read = [at for at in range(len(arrays)) if at not in self._written]
        arguments = tuple(
            Argument(
                declared.element_type,
                self._read.index(at) if at in self._read else None,
                at in self._written,
                0,
                array.shape,
                tuple(stride // array.itemsize for stride in array.strides),
                (None,) * array.ndim,
            )
            for at, (declared, array) in enumerate(
                zip(kernel.program.arguments, arrays, strict=True)
            )
        )
        dispatch = Dispatch(kernel.name, "other", "npu", None, kernel.name, 0, arguments)
        count = len(self._read)
        sources = tuple(
            Source(constant=at) if at in constants else Source(buffer=place)
            for place, at in enumerate(self._read)
        )
        chain = Chain(
            sources, (Step(0, tuple(range(count)), ()),), tuple(range(count, len(arrays)))
        )
        weights = tuple(Value(each.nbytes, offset=at) for at, each in enumerate(arrays))
        self._flat = [array.reshape(-1).view(np.uint8) for array in arrays]
        linkage = Linkage(chains=(chain,), constants=weights)
        self._runner = Runner(executable, [dispatch], linkage, lambda v: self._flat[v.offset])

    def run(self, device):
        """The results land in their arrays."""
        flat = self._flat
        call = ArrayCall([flat[at] for at in self._read], [flat[at] for at in self._written])
        recorder = Recorder(self._executable, "npu")
        self._runner.move_to(device, "bare", recorder)
        self._runner.run(0, call, device, recorder)
