"""Each shim channel streams bytes to a core of its own, its *reader*. The cascade does the rest.

    row 3   R -> R -> R -> R      A chain's first reader passes a vector on to the others. Their
    row 2   R -> R -> R    V      results gather in the chain's first *vector core*, V. The vector
    row 1             R    v      cores have the elementwise code and the only outputs. The second,
    row 0             V -> v      v, is there for its program memory.

Memory tiles pass objects on as they are, so one connection can carry any operand of any kernel.
"""

from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import i8

from amdaie_passes.target import Target, TileKind
from amdaie_passes.tile import Buffer, Grid, Kernel, PerPlan, Plan, Stream, Wiring
from amdaie_passes.tile.grid import CoreCoord

RESULT_OBJECT_BYTES = 256
PARTIAL_ROWS = 80
"""A reader holds the partial sums of this many rows of a matrix."""

DEPTH = 10
"""Two streams this deep, and two results, take all of a memory tile's BDs."""
_RESERVED_BYTES = 1024
"""This holds a core's parameters and the result's objects."""


@dataclass(frozen=True)
class DecodePlan(Plan):
    chains: int
    readers: int
    """Each chain has this many, one in each column."""
    vector_cores: int
    """Each chain ends in this many."""
    object_bytes: int
    output_bytes: int
    """Each core has a buffer of this size for what it makes. What it reads gets the rest."""
    stack_bytes: int
    vector_core: int
    """This one, counted chain by chain, runs the kernel if that is a row-wise one."""

    def input_bytes(self, target: Target) -> int:
        taken = self.stack_bytes + 2 * self.object_bytes + self.output_bytes + partial_bytes(target)
        return target.tiles[TileKind.CORE].memory_bytes - _RESERVED_BYTES - taken

    def stream(self, chain: int, reader: int) -> int:
        return chain * self.readers + reader

    def first_vector_core(self, chain: int) -> int:
        return chain * self.vector_cores


def shape_for(rows: int, columns: int) -> dict[str, int]:
    """A cascade runs only east or south, so each vector core of the first chain takes a row."""
    chains = 2 if rows >= 4 and columns > 1 else 1
    return {"chains": chains, "readers": columns, "vector_cores": min(2, rows - 1)}


def partial_bytes(target: Target) -> int:
    return PARTIAL_ROWS * target.dot_lanes * 4


@dataclass(frozen=True)
class _Chains(Grid):
    readers: PerPlan = 1

    @cached_property
    def cores(self) -> list[CoreCoord]:
        last, length = self.readers - 1, self.chain_length
        top = length - self.readers + self.axes["chain"] - 1
        outer = [(min(link, last), top - max(0, link - last)) for link in range(length)]
        inner = [*((column, 2) for column in range(last)), (last - 1, 1), (last - 1, 0), (last, 0)]
        return [
            CoreCoord({"chain": chain, "link": link}, *place)
            for chain, places in enumerate([outer, inner][: self.axes["chain"]])
            for link, place in enumerate(places)
        ]


@dataclass(frozen=True)
class _Wiring(Wiring):
    grid: _Chains

    def channels(self, stream: Stream) -> PerPlan:
        return (
            self.grid.chain_length - self.grid.readers
            if stream is self.output
            else self.grid.readers
        )

    def parts_per_channel(self, stream: Stream) -> PerPlan:
        return self.grid.axes["chain"]

    def receivers(self, stream: Stream) -> list[list[list[CoreCoord]]]:
        grid, is_input = self.grid, stream is not self.output
        return [[[core]] for core in grid.cores if (core.along["link"] < grid.readers) == is_input]


def wiring(kernel: Kernel, plan: DecodePlan) -> Wiring:
    def stream(name: str, size: int, depth: int) -> Stream:
        return Stream(Buffer(name, i8, (size,), depth=2), (1, size), ("chain", "link"), depth=depth)

    sizes = {
        "inputs": plan.input_bytes(kernel.target),
        "outputs": plan.output_bytes,
        "partials": partial_bytes(kernel.target),
    }
    axes = {"chain": plan.chains, "link": plan.readers + plan.vector_cores}
    return _Wiring(
        _Chains(axes, plan.chains, "link", plan.readers),
        [stream("stream", plan.object_bytes, DEPTH)],
        stream("result", RESULT_OBJECT_BYTES, 2),
        [Buffer(name, i8, (size,)) for name, size in sizes.items()],
        plan.stack_bytes,
    )
