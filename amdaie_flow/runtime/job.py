"""A job is a chain that is ready to run, for one set of sizes. A call only copies and submits."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, MutableMapping, Sequence
from functools import cache
from weakref import WeakValueDictionary

from amdaie_flow.binary import pdi
from amdaie_flow.runtime.executable import Kernel
from amdaie_flow.runtime.kernels import Invocation, Kernels, result_sizes
from amdaie_flow.runtime.layout import Layout, Submission, Tensor
from amdaie_flow.runtime.memory import Pool
from amdaie_flow.runtime.report import Row, static_row
from amdaie_flow.runtime.stream import Entry, Stream
from amdaie_passes.control.issue import Place
from amdaie_passes.control.schedule import Unrolled
from amdaie_passes.control.verify import Verifier

_KEPT_OUTLINES = 8
_PATCHABLE_BYTES = 1 << 32
"""A patch changes only the low word of an offset."""


class Streams:
    """Jobs share a stream if their tensors lie at the same addresses."""

    def __init__(self, kernels: Kernels) -> None:
        self._made: MutableMapping[bytes, Stream] = WeakValueDictionary()
        self._target = target = kernels.executable.target
        configurations = kernels.executable.configurations
        self._verifiers = cache(lambda at: Verifier(target, pdi.decode(configurations[at].pdi)))

    def get(
        self, entries: Sequence[Entry], families: Sequence[Unrolled], sizes: Sequence[int]
    ) -> Stream:
        digest = hashlib.sha256(repr(sizes).encode())
        for kernel, _, family, number, places in entries:
            digest.update(repr((kernel.name, family, number, places)).encode())
            digest.update(_outline(families[family], number, max(sizes, default=0)))
        if (stream := self._made.get(digest.digest())) is None:
            stream = Stream(entries, families, sizes, self._target, self._verifier)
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
        kernels: Kernels,
        streams: Streams,
    ) -> None:
        self.layout, self.key = layout, key
        self.arguments = arguments
        """Each call binds these pools to the allocations of its `DeviceBuffer`s."""
        self._kernels, self._shared = kernels, streams
        self._invocations, self._planned = list(layout.families), list(layout.families.values())
        numbers = {invocation: number for number, invocation in enumerate(self._invocations)}
        self._families = [numbers[invocation] for invocation, _ in layout.steps]
        self._dynamic = [
            n for n, each in enumerate(self._invocations) if each.numbers or each.loads
        ]
        self._rows = [
            static_row(kernels.executable, invocation.dispatch) | {"staged_bytes": staged}
            for (invocation, _), staged in zip(layout.steps, layout.staged_bytes, strict=True)
        ]
        self._streams: dict[Hashable, list[Stream]] = {}
        self._largest = max((self._size(p) for s in layout.submissions for p in s.pools), default=0)

    def families(
        self, numbers: Sequence[int], contents: Callable[[Tensor], bytes]
    ) -> list[Unrolled] | None:
        """Unrolls the kernels that depend on the call. Gives None if they need another layout."""
        if not all(_keeps_sizes(self._invocations[at], numbers) for at in self._dynamic):
            return None
        families = list(self._planned)
        for at in self._dynamic:
            invocation = self._invocations[at]
            loaded = [(place, contents(self.layout.tensors[t])) for place, t in invocation.loads]
            families[at] = self._kernels.unrolled(invocation, numbers, loaded)
            if not _fits(families[at], self._planned[at]):
                return None
        return families

    def outlines(self, families: Sequence[Unrolled]) -> Hashable:
        pieces = (
            (families[at], n) for at in self._dynamic for n in range(len(families[at].pieces))
        )
        return tuple(_outline(*piece, self._largest) for piece in pieces)

    def streams(self, outlines: Hashable) -> list[Stream] | None:
        return self._streams.get(outlines)

    def make_streams(self, outlines: Hashable, families: Sequence[Unrolled]) -> list[Stream]:
        streams = [self._stream(submission, families) for submission in self.layout.submissions]
        self._streams = dict([*self._streams.items(), (outlines, streams)][-_KEPT_OUTLINES:])
        return streams

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        rows = list(map(dict.copy, self._rows))
        if numbers:
            macs = [
                each.dispatch.static_macs
                if each.dispatch.static_macs is not None
                else numbers[each.numbers[0]]
                for each in self._invocations
            ]
            for row, family in zip(rows, self._families, strict=True):
                row["macs"] = macs[family]
        return rows

    def ddr_bytes(self, submission: Submission, families: Sequence[Unrolled]) -> Iterator[int]:
        for step, piece in submission.pieces:
            yield families[self._families[step]].pieces[piece].ddr_bytes

    def _stream(self, submission: Submission, families: Sequence[Unrolled]) -> Stream:
        buffers, entries = {pool: at for at, pool in enumerate(submission.pools)}, []
        for step, piece in submission.pieces:
            invocation, blocks = self.layout.steps[step]
            kernel = self._kernels.of(invocation.dispatch)
            configuration = self._kernels.executable.configuration_of(kernel)
            places = {at: Place(buffers[b.pool], b.offset, b.reach) for at, b in blocks.items()}
            entries.append(Entry(kernel, configuration, self._families[step], piece, places))
        return self._shared.get(entries, families, list(map(self._size, buffers)))

    def _size(self, pool: Pool) -> int:
        return self.layout.arena_size if pool is self.layout.arena else pool.size


def _outline(kernel: Unrolled, number: int, largest_buffer: int) -> bytes:
    piece = kernel.pieces[number]
    is_patchable = largest_buffer <= _PATCHABLE_BYTES
    return piece.outline if is_patchable else hashlib.sha256(repr(piece.steps).encode()).digest()


def _keeps_sizes(invocation: Invocation, numbers: Sequence[int]) -> bool:
    dispatch = invocation.dispatch
    sizes = result_sizes(dispatch, dispatch.filled(numbers[at] for at in invocation.numbers)[1])
    described = zip(dispatch.arguments, dispatch.results, invocation.storages, strict=True)
    return all(
        result is None or argument.source is not None or sizes[result] == storage.size
        for argument, result, storage in described
    )


def _fits(new: Unrolled, planned: Unrolled) -> bool:
    """The watchdog's margin covers a piece that takes up to twice as long as was planned."""
    return new is planned or (
        (new.regions, new.storages) == (planned.regions, planned.storages)
        and new.written_bytes == planned.written_bytes
        and len(new.pieces) == len(planned.pieces)
        and all(a.cycles <= 2 * b.cycles for a, b in zip(new.pieces, planned.pieces, strict=True))
    )
