"""Runs a module's chains on a device, and keeps their weights and state there."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from amdaie_flow.runtime import staging
from amdaie_flow.runtime.chain import Bytes, Call, Chain
from amdaie_flow.runtime.device import Device
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Executable
from amdaie_flow.runtime.job import Job, Pieces, Streams
from amdaie_flow.runtime.kernels import Kernels
from amdaie_flow.runtime.layout import Fill, Planner, Tensor
from amdaie_flow.runtime.linkage import Linkage, Value
from amdaie_flow.runtime.memory import Block, DeviceMemory, Pool
from amdaie_flow.runtime.report import Recorder
from amdaie_flow.runtime.resident import Allocation, place_of
from amdaie_passes.control.recipes import Whole
from amdaie_passes.errors import Error

_KEPT_JOBS = 16
"""Each chain stays ready for this many sets of sizes."""

_Read = Callable[[Tensor], Bytes]


def _copy(block: Block, content: Bytes, recorder: Recorder) -> None:
    with block.writing() as out:
        staging.fill(out, Whole(), [content])
    recorder.copied_bytes += block.size


def _no_weights(value: Value) -> Bytes:
    raise Error("the module names a weight, but holds none")


class Runner:
    def __init__(
        self,
        executable: Executable,
        dispatches: Sequence[Dispatch],
        linkage: Linkage,
        read_weight: Callable[[Value], Bytes] = _no_weights,
    ) -> None:
        self._chains = linkage.chains_or_dispatches(dispatches)
        self._linkage, self._read_weight = linkage, read_weight
        self._kernels = Kernels(executable, dispatches, self._chains)
        self._streams = Streams(self._kernels)
        self._jobs: defaultdict[tuple[int, bool], list[Job]] = defaultdict(list)
        self._memory: DeviceMemory | None = None
        self._device_name: str | None = None

    def move_to(self, device: Device, name: str, recorder: Recorder) -> None:
        """Sets the state up on the first device, and takes it along to another."""
        if name == self._device_name:
            return
        memory = DeviceMemory(device.allocate, [value.size for value in self._linkage.states])
        for number, value in enumerate(self._linkage.states):
            if self._memory is not None:
                _copy(memory.states[number], self._memory.states[number].read(), recorder)
            elif not value.is_zero:
                _copy(memory.states[number], self._read_weight(value), recorder)
        self._jobs.clear()
        self._memory, self._device_name = memory, name

    def run(
        self,
        ordinal: int,
        call: Call,
        device: Device,
        recorder: Recorder,
        launch_each: bool = False,
    ) -> None:
        chain, read = self._chains[ordinal], partial(self._read, call)
        try:
            job, pieces, allocations = self._job(ordinal, call, recorder, launch_each)
            try:
                for pool, allocation in zip(job.arguments, allocations, strict=True):
                    pool.allocation = allocation
                self._submit(job, pieces, call, device, recorder)
                self._finish(chain, job.layout.tensors, call, read, recorder)
            finally:
                for pool in job.arguments:
                    pool.allocation = None
        except MemoryError:
            raise Error("out of memory for the operands of the NPU's kernels") from None

    def _job(
        self, ordinal: int, call: Call, recorder: Recorder, launch_each: bool
    ) -> tuple[Job, Pieces, Sequence[Allocation]]:
        chain, jobs = self._chains[ordinal], self._jobs[ordinal, launch_each]
        allocations: dict[Allocation, int] = {}
        key: list[tuple[int, int | None, int]] = []
        for source in chain.sources:
            if source.buffer is not None:
                place = place_of(data := call.buffer(source.buffer))
                number = place and allocations.setdefault(place.allocation, len(allocations))
                key.append((len(data), number, place.offset if place else 0))
        identity: Hashable = *key, *(len(each.bytes) for each in allocations)

        def contents(tensor: Tensor) -> bytes:
            return self._read(call, tensor).tobytes()

        for job in jobs:
            if job.key == identity and (pieces := job.pieces(call.numbers, contents)) is not None:
                jobs.insert(0, jobs.pop(jobs.index(job)))
                return job, pieces, list(allocations)
        with recorder.setting_up():
            assert self._memory is not None
            pools = [Pool(len(allocation.bytes)) for allocation in allocations]
            planner = Planner(
                chain, self._kernels, self._memory, call.numbers, contents, launch_each
            )
            layout = planner.plan(self._sources(chain, key, pools))
            self._upload(layout.new_constants, call, recorder)
            jobs[:] = [
                Job(layout, identity, pools, call.numbers, self._kernels, self._streams),
                *jobs,
            ][:_KEPT_JOBS]
        return jobs[0], jobs[0].as_planned, list(allocations)

    def _sources(
        self, chain: Chain, buffers: Sequence[tuple[int, int | None, int]], pools: Sequence[Pool]
    ) -> list[Tensor]:
        assert self._memory is not None
        tensors, passed = [], iter(buffers)
        for source in chain.sources:
            home: Block | None = None
            if source.constant is not None:
                size = self._linkage.constants[source.constant].size
            elif source.state is not None:
                size = (home := self._memory.states[source.state]).size
            else:
                size, pool, offset = next(passed)
                home = None if pool is None else Block(pools[pool], size, offset)
            tensors.append(Tensor(size, source, home, is_pinned=home is not None))
        return tensors

    def _upload(self, constants: dict[Hashable, Fill], call: Call, recorder: Recorder) -> None:
        """They count as resident only once all are there."""
        assert self._memory is not None
        for pool in {fill.block.pool for fill in constants.values()}:
            self._memory.allocate(pool)
        # The largest go first, while the copies that they are made from still have room.
        self._fill(sorted(constants.values(), key=lambda fill: -fill.block.size), call, recorder)
        self._memory.constants.update((key, fill.block) for key, fill in constants.items())

    def _submit(
        self, job: Job, pieces: Pieces, call: Call, device: Device, recorder: Recorder
    ) -> None:
        assert self._memory is not None
        streams = job.streams(pieces, recorder)
        self._memory.reserve_arena(job.layout.arena_size)
        first_row = len(recorder.rows)
        recorder.rows += job.rows(call.numbers)
        for submission, stream in zip(job.layout.submissions, streams, strict=True):
            self._fill(submission.fills, call, recorder)
            if submission.pieces:
                stream.update(pieces)
                buffers = [pool.bytes for pool in submission.pools]
                rows = [first_row + step for step, _ in submission.pieces]
                shares = job.ddr_bytes(submission, pieces)
                recorder.add(device.submit(stream.parts, buffers), rows, shares, submission.reason)
            for tensor, recipe, block in submission.unpads:
                assert tensor.home is not None
                tensor.home.read()  # What the view leaves out must not go back stale.
                with tensor.home.writing() as whole:
                    staging.unpad(whole, recipe, block.read())
                recorder.copied_bytes += block.size

    def _fill(self, fills: Sequence[Fill], call: Call, recorder: Recorder) -> None:
        for block, recipe, tensors in fills:
            sources = [self._read(call, each) for each in tensors]
            with block.writing() as out:
                staging.fill(out, recipe, sources)
            recorder.copied_bytes += block.size

    def _finish(
        self, chain: Chain, tensors: Sequence[Tensor], call: Call, read: _Read, recorder: Recorder
    ) -> None:
        assert self._memory is not None
        for number in chain.outputs:
            call.next_output(tensors[number].size)[:] = read(tensors[number])
            recorder.copied_bytes += tensors[number].size
        # A value that lies in another state must leave it before that state's own arrives.
        for state, number in sorted(chain.stores, key=lambda each: not tensors[each[1]].is_pinned):
            if (block := self._memory.states[state]) is not tensors[number].home:
                _copy(block, read(tensors[number]), recorder)

    def _read(self, call: Call, tensor: Tensor) -> Bytes:
        """Gives the tensor's bytes, dense."""
        if tensor.source is not None and tensor.source.buffer is not None:
            return call.buffer(tensor.source.buffer)
        if tensor.constant is not None:
            return self._read_weight(self._linkage.constants[tensor.constant])
        assert tensor.home is not None
        if tensor.addresses is None:
            return tensor.home.read()[: tensor.size]
        return staging.strided(tensor.home.read(), 1, tensor.addresses).reshape(-1)
