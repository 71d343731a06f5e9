"""The sequencer turns a submission into the driver's runs, and decides how configurations change.

A context holds a module's configurations as PDIs, and the firmware loads the one whose kernel is
run. Where the stream may program memory tiles, it also changes configuration by register writes,
which is cheaper and needs no new run. The firmware knows nothing of those, and may put the array
back to the PDI that it knows between any two runs. So every run must work from both states.
"""

from collections import Counter
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import groupby

from amdaie_flow.binary import pdi, xclbin
from amdaie_flow.runtime import reconfiguration
from amdaie_flow.runtime.device import Part
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.reconfiguration import Setup, State
from amdaie_passes.control.instructions import RegisterWrite
from amdaie_passes.target import Target
from amdaie_passes.target.timing import timing_of

ProgramWrites = Callable[[Configuration], Iterable[RegisterWrite]]
"""It gives the writes that load a configuration's cores."""

_KEPT_CHANGES = 64
_KEPT_PARTS = 4096


@dataclass
class Run:
    """A run is one instruction stream, handed to one kernel of a context and waited for."""

    context: "Context"
    kernel: int
    streams: list[bytes] = field(default_factory=list)
    changes: set[int] = field(default_factory=set)
    """These of the streams change the configuration, and the others are the caller's parts."""


class Context:
    """This tracks what the array may hold when a run of one hardware context starts."""

    def __init__(
        self, target: Target, configurations: Sequence[Configuration], programs: ProgramWrites
    ) -> None:
        self.configurations = configurations
        self._writes_changes = target.reprograms_memory_tiles and len(configurations) > 1
        self._timing = timing_of(target)
        self._setup = cache(partial(_setup, target, configurations, programs))
        self._change = lru_cache(_KEPT_CHANGES)(partial(reconfiguration.change, target))
        self._touched_by = lru_cache(_KEPT_PARTS)(reconfiguration.touched_by)
        self._target = target
        self.forget()

    def forget(self) -> None:
        """Says that the driver has been given the context back."""
        self._kernel: int | None = None
        self._held: int | None = None
        """The last run left this configuration on the array."""
        self._touched: frozenset[int] = frozenset()
        self._rewritten: Counter[int] = Counter()

    def add(self, runs: list[Run], index: int, parts: Sequence[Part], *, starts_call: bool) -> None:
        """Adds parts that need configuration `index` to the last of `runs`, or to a new one."""
        if runs and runs[-1].context is self and self._writes_changes:
            self._write_change(runs[-1], index, [])
        else:
            kernel = index if starts_call or self._prefers_pdi(index) else self._kernel
            assert kernel is not None
            if kernel != self._kernel:
                self._kernel = self._held = kernel
                self._touched = frozenset()
            runs.append(Run(self, kernel))
            if index == kernel == self._held or starts_call:
                self._rewritten.clear()
            if not index == kernel == self._held:
                self._write_change(runs[-1], index, [State(self._setup(kernel))])
        runs[-1].streams += [part.instructions for part in parts]
        if self._writes_changes:
            originals = {part.original or part.instructions for part in parts}
            touched = {self._touched_by(each, self._target) for each in originals}
            self._touched = self._touched.union(*touched)

    def _prefers_pdi(self, index: int) -> bool:
        """Each run rewrites a configuration that the firmware does not know. A load ends that."""
        if not self._writes_changes or self._kernel is None:
            return True
        if index != self._held or index == self._kernel:
            return False
        self._rewritten[index] += self._timing.configuration_change_cycles
        cores = len(self.configurations[index].cores)
        return self._rewritten[index] >= self._timing.pdi_load_cycles(cores)

    def _write_change(self, run: Run, index: int, other_states: list[State]) -> None:
        assert self._held is not None
        states = frozenset([State(self._setup(self._held), self._touched), *other_states])
        run.changes.add(len(run.streams))
        run.streams.append(self._change(states, self._setup(index)))
        self._held, self._touched = index, frozenset()


def _setup(
    target: Target, configurations: Sequence[Configuration], programs: ProgramWrites, index: int
) -> Setup:
    configuration = configurations[index]
    return Setup(target, [*programs(configuration), *pdi.decode(configuration.pdi)])


class Sequencer:
    """`configurations` share a context, and any other has its own.

    Sequencers that drive one NPU pass the same `contexts`, since they share its state.
    """

    def __init__(
        self,
        target: Target,
        configurations: Sequence[Configuration],
        programs: ProgramWrites,
        contexts: MutableMapping[tuple[str, ...], Context],
    ) -> None:
        self.starts_call = True
        self._new_context = partial(Context, target, programs=programs)
        self._contexts = contexts
        self._places: dict[str, tuple[Context, int]] = {}
        distinct = list({each.hash: each for each in configurations}.values())
        for first in range(0, len(distinct), xclbin.MOST_PDIS):
            self._place(distinct[first : first + xclbin.MOST_PDIS])

    def _place(self, configurations: Sequence[Configuration]) -> None:
        key = tuple(each.hash for each in configurations)
        context = self._contexts.setdefault(key, self._new_context(configurations))
        self._places.update((name, (context, index)) for index, name in enumerate(key))

    def runs(self, parts: Sequence[Part]) -> list[Run]:
        """The contexts take it that these will run. If one does not, the caller must `forget`."""
        runs: list[Run] = []
        for name, group in groupby(parts, lambda part: part.configuration.hash):
            alike = list(group)
            if name not in self._places:
                self._place([alike[0].configuration])
            context, index = self._places[name]
            context.add(runs, index, alike, starts_call=self.starts_call)
            self.starts_call = False
        return runs

    def forget(self) -> list[Context]:
        """Drops what is known of its contexts, and gives them for the device to release."""
        contexts = list({context: None for context, _ in self._places.values()})
        for context in contexts:
            context.forget()
        return contexts
