"""Binds a chain's steps to their kernels, and unrolls each kernel once for each way it is used."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from amdaie_flow.runtime.chain import Chain, Step
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.executable import Executable, Kernel
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.control.schedule import Unrolled, unrolled
from amdaie_passes.control.storage import Storage, Use
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import Pattern, bounds

_KEPT_KERNELS = 256


class Operands(NamedTuple):
    dispatch: Dispatch
    tensors: Sequence[int]
    """Each argument views this tensor of the chain."""
    results: Sequence[tuple[int, int | None]]
    """Each new tensor has this size, and starts as a copy of this other one, if of any."""


class Invocation(NamedTuple):
    """This and a call's numbers and loaded values decide a kernel's transfers."""

    dispatch: Dispatch
    numbers: tuple[int, ...]
    """These are places among the numbers of the call."""
    storages: tuple[Storage, ...]
    loads: tuple[tuple[int, int], ...]
    """The control code loads from the argument at each position, which views this tensor."""


class Kernels:
    def __init__(
        self, executable: Executable, dispatches: Sequence[Dispatch], chains: Sequence[Chain]
    ) -> None:
        self.executable, self.dispatches, self._chains = executable, dispatches, chains
        self.unroll = partial(_unroll, executable)
        self._unrolled = lru_cache(_KEPT_KERNELS)(self.unroll)

    def of(self, dispatch: Dispatch) -> Kernel:
        assert dispatch.kernel is not None
        return self.executable.kernel_named(dispatch.kernel)

    def operands(
        self, step: Step, numbers: Sequence[int], size_of: Callable[[int], int], first_result: int
    ) -> Operands:
        dispatch = self.dispatches[step.dispatch]
        _, layouts = dispatch.filled(numbers[place] for place in step.numbers)
        sizes, sources = result_sizes(dispatch, layouts), self._result_sources(step)
        tensors = [
            step.sources[argument.source or 0] if result is None else first_result + result
            for argument, result in zip(dispatch.arguments, dispatch.results, strict=True)
        ]
        results = [
            (size if source is None else size_of(source), source)
            for size, source in zip(sizes, sources, strict=True)
        ]
        return Operands(dispatch, tensors, results)

    def unrolled(
        self, invocation: Invocation, numbers: Sequence[int], contents: Sequence[tuple[int, bytes]]
    ) -> Unrolled:
        own = tuple(numbers[place] for place in invocation.numbers)
        return self._unrolled(invocation.dispatch, own, invocation.storages, tuple(contents))

    def updates(self, chain: Chain) -> dict[int, int]:
        """Maps each result that starts as a copy of another tensor to that tensor."""
        sources = (each for step in chain.steps for each in self._result_sources(step))
        numbered = enumerate(sources, len(chain.sources))
        return {result: source for result, source in numbered if source is not None}

    def uses_of(self, constant: int) -> tuple[Use, ...]:
        return self._uses.get(constant, ())

    def _result_sources(self, step: Step) -> list[int | None]:
        dispatch = self.dispatches[step.dispatch]
        sources = dict(zip(dispatch.results, (a.source for a in dispatch.arguments), strict=True))
        places = (sources[result] for result in range(dispatch.result_count))
        return [None if place is None else step.sources[place] for place in places]

    @cached_property
    def _uses(self) -> dict[int, tuple[Use, ...]]:
        """The kernel with the least work comes first, since DDR holds it back the most."""
        found: defaultdict[int, dict[Use, float]] = defaultdict(dict)
        for constant, dispatch, position in self._constant_arguments():
            program = self.of(dispatch).program
            if (stage := program.sole_stages.get(position)) is not None:
                use = Use(stage.multiples, program.part_of(stage.name))
                work = dispatch.static_macs or float("inf")
                found[constant][use] = min(work, found[constant].get(use, work))
        return {each: tuple(sorted(uses, key=uses.__getitem__)) for each, uses in found.items()}

    def _constant_arguments(self) -> Iterator[tuple[int, Dispatch, int]]:
        for chain in self._chains:
            constants = dict(enumerate(source.constant for source in chain.sources))
            for step in chain.steps:
                dispatch = self.dispatches[step.dispatch]
                for position, argument in enumerate(dispatch.arguments):
                    tensor = -1 if argument.source is None else step.sources[argument.source]
                    if (constant := constants.get(tensor)) is not None:
                        yield constant, dispatch, position


def result_sizes(dispatch: Dispatch, layouts: Sequence[Pattern[int]]) -> list[int]:
    """Gives the bytes of each result that its views reach."""
    sizes = [0] * dispatch.result_count
    for argument, result, layout in zip(dispatch.arguments, dispatch.results, layouts, strict=True):
        if result is not None and min(layout.sizes, default=1) > 0:
            reach = bounds(layout).stop * DTYPES[argument.element_type].itemsize
            sizes[result] = max(sizes[result], reach)
    return sizes


def _unroll(
    executable: Executable,
    dispatch: Dispatch,
    numbers: Sequence[int],
    storages: Sequence[Storage],
    contents: Sequence[tuple[int, bytes]] = (),
) -> Unrolled:
    assert dispatch.kernel is not None
    program = executable.kernel_named(dispatch.kernel).program
    _, layouts = dispatch.filled(numbers)
    check_operands(dispatch, layouts, [storage.size for storage in storages])
    pairs = zip(program.arguments, layouts, strict=True)
    written = [layout for argument, layout in pairs if argument.is_written]
    if written and all(0 in layout.sizes for layout in written):
        return Unrolled((), (), list(storages))
    return unrolled(program, executable.target, layouts, storages, contents)


def check_operands(
    dispatch: Dispatch, layouts: Sequence[Pattern[int]], sizes: Sequence[int]
) -> None:
    """Sizes and offsets may come from the data, so no compile-time check can replace this one."""
    trips: dict[int, int] = {}
    for place, (argument, layout) in enumerate(zip(dispatch.arguments, layouts, strict=True)):
        for loop, size in zip(argument.loops, layout.sizes, strict=True):
            if loop is not None and trips.setdefault(loop, size) != size:
                raise Error(
                    f"{dispatch.name}: operand {place} has a size of {size}, "
                    f"where an earlier operand has {trips[loop]}"
                )
        reach, count = bounds(layout), sizes[place] // DTYPES[argument.element_type].itemsize
        is_inside = reach.start >= 0 and reach.stop <= count and min(layout.sizes, default=1) > 0
        if not is_inside and 0 not in layout.sizes:
            raise Error(
                f"{dispatch.name}: operand {place} is a slice that reaches from element "
                f"{reach.start} to {reach.stop - 1} of a tensor of {count}"
            )
