"""A job is a chain that is ready to run, for one set of sizes. A call only copies and submits."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence
from functools import cache
from weakref import WeakValueDictionary

from amdaie_flow.binary import pdi
from amdaie_flow.runtime.executable import Kernel
from amdaie_flow.runtime.family import Family, Filled
from amdaie_flow.runtime.kernels import Kernels
from amdaie_flow.runtime.layout import Layout, Submission, Tensor
from amdaie_flow.runtime.memory import Pool
from amdaie_flow.runtime.report import Recorder, Row, static_row
from amdaie_flow.runtime.stream import Entry, Stream
from amdaie_passes.control.issue import Place
from amdaie_passes.control.verify import Verifier

_KEPT_OUTLINES = 8

Pieces = Sequence[Sequence[Filled]]
"""Each family of a job has these in one call."""


class Streams:
    """Jobs share a stream if their tensors lie at the same addresses."""

    def __init__(self, kernels: Kernels) -> None:
        self._made: MutableMapping[bytes, Stream] = WeakValueDictionary()
        self._target = target = kernels.executable.target
        configurations = kernels.executable.configurations
        self._verifiers = cache(lambda at: Verifier(target, pdi.decode(configurations[at].pdi)))

    def get(self, entries: Sequence[Entry], pieces: Pieces, sizes: Sequence[int]) -> Stream:
        digest = hashlib.sha256(repr(sizes).encode())
        for kernel, _, family, number, places in entries:
            digest.update(repr((kernel.name, family, number, places)).encode())
            digest.update(pieces[family][number].piece.outline)
        if (stream := self._made.get(digest.digest())) is None:
            stream = Stream(entries, pieces, sizes, self._target, self._verifier)
            self._made[digest.digest()] = stream
        return stream

    def _verifier(self, kernel: Kernel) -> Verifier:
        return self._verifiers(kernel.configuration)


class Job:
    def __init__(
        self,
        layout: Layout,
        key: Hashable,
        arguments: Sequence[Pool],
        numbers: Sequence[int],
        kernels: Kernels,
        streams: Streams,
    ) -> None:
        self.layout, self.key = layout, key
        self.arguments = arguments
        """Each call binds these pools to the allocations of its `DeviceBuffer`s."""
        self._kernels, self._shared = kernels, streams
        self._families = [Family(*each, numbers, kernels) for each in layout.families.items()]
        places = {invocation: place for place, invocation in enumerate(layout.families)}
        self._family_of_step = [places[invocation] for invocation, _ in layout.steps]
        self._dynamic = {at: each for at, each in enumerate(self._families) if each.is_dynamic}
        self._rows = [
            static_row(kernels.executable, invocation.dispatch) | {"staged_bytes": staged}
            for (invocation, _), staged in zip(layout.steps, layout.staged_bytes, strict=True)
        ]
        self._streams: dict[Hashable, list[Stream]] = {}

    @property
    def as_planned(self) -> list[list[Filled]]:
        return [family.as_planned for family in self._families]

    def pieces(self, numbers: Sequence[int], contents: Callable[[Tensor], bytes]) -> Pieces | None:
        """Gives None if a kernel needs another layout for this call."""
        pieces, tensors = self.as_planned, self.layout.tensors
        for at, family in self._dynamic.items():
            loaded = [(place, contents(tensors[each])) for place, each in family.invocation.loads]
            if (own := family.pieces(numbers, loaded)) is None:
                return None
            pieces[at] = own
        return pieces

    def streams(self, pieces: Pieces, recorder: Recorder) -> list[Stream]:
        """Each submission has one."""
        outlines = tuple(each.piece.outline for at in self._dynamic for each in pieces[at])
        if outlines not in self._streams:
            with recorder.setting_up():
                made = [self._stream(each, pieces) for each in self.layout.submissions]
            self._streams = dict([*self._streams.items(), (outlines, made)][-_KEPT_OUTLINES:])
        return self._streams[outlines]

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        rows = list(map(dict.copy, self._rows))
        macs = [family.macs(numbers) for family in self._families]
        for row, family in zip(rows, self._family_of_step, strict=True):
            row["macs"] = macs[family]
        return rows

    def ddr_bytes(self, submission: Submission, pieces: Pieces) -> Iterator[int]:
        for step, number in submission.pieces:
            yield pieces[self._family_of_step[step]][number].piece.ddr_bytes

    def _stream(self, submission: Submission, pieces: Pieces) -> Stream:
        buffers, entries = {pool: at for at, pool in enumerate(submission.pools)}, []
        for step, number in submission.pieces:
            invocation, blocks = self.layout.steps[step]
            kernel = self._kernels.of(invocation.dispatch)
            configuration = self._kernels.executable.configuration_of(kernel)
            places = {at: Place(buffers[b.pool], b.offset, b.reach) for at, b in blocks.items()}
            entries.append(Entry(kernel, configuration, self._family_of_step[step], number, places))
        arena, arena_size = self.layout.arena, self.layout.arena_size
        sizes = [arena_size if pool is arena else pool.size for pool in buffers]
        return self._shared.get(entries, pieces, sizes)
