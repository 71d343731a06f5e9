"""Emits an elementwise loop as several short ones, which hand values on through the stack.

The tile is taken in chunks, each as large as the scratch array allows. Every stage runs over a
whole chunk before the next one starts.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.stages import Cutter, shares_load
from amdaie_flow.codegen.elementwise.trace import Node, Trace, Trip
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import Value, bytes_of
from amdaie_passes.integers import divisors, round_up

_MOST_CHUNK_TRIPS = 128
_CHUNK_SIZES_TRIED = 6


class Walk(NamedTuple):
    """An operand's blocks lie this many bytes apart."""

    start: Address
    across: int
    down: int


class _Plan(NamedTuple):
    price: float
    chunk: tuple[int, int]
    stages: list[range]
    offsets: dict[Node, int]
    """Each value that is handed on lies here, in its trip's part of the scratch array."""
    trip_bytes: int


def emit_in_stages(
    builder: Builder, walks: Sequence[Walk], across: int, down: int, trip: Trip
) -> None:
    """Run `trip` on `across` by `down` blocks. It must be lane-wise, and store one operand."""
    walks = [Walk(at, wide * (across > 1), tall * (down > 1)) for at, wide, tall in walks]
    alignments = [math.gcd(walk.start.alignment, walk.across, walk.down) for walk in walks]
    trace = Trace(builder.target, alignments, trip)
    plan = min(_plans(builder, trace, across, down), key=lambda plan: plan.price)
    wide, tall = plan.chunk
    scratch = builder.scratch(wide * tall * plan.trip_bytes) if plan.offsets else None
    with counted_loop(builder, across // wide) as outer:
        starts = [outer.walk(walk.start, wide * walk.across) for walk in walks]
        with counted_loop(builder, down // tall) as inner:
            here = [
                walk._replace(start=inner.walk(start, tall * walk.down))
                for walk, start in zip(walks, starts, strict=True)
            ]
            for stage in plan.stages:
                _emit_stage(builder, trace, plan, stage, here, scratch)


def _plans(builder: Builder, trace: Trace, across: int, down: int) -> Iterator[_Plan]:
    cutter = Cutter(builder, trace.nodes)
    price, stages = cutter.best(across * down, trip_bytes=0)
    yield _Plan(price, (across, down), stages, {}, 0)
    chunks = {wide * tall: (wide, tall) for wide in divisors(across) for tall in divisors(down)}
    sizes = sorted((size for size in chunks if size <= _MOST_CHUNK_TRIPS), reverse=True)
    for size in sizes[:_CHUNK_SIZES_TRIED]:
        room = builder.spare_stack // size
        # A stage may need more than crosses either of its ends.
        for share in (1, 0.7):
            price, stages = cutter.best(size, max(int(room * share), 0))
            offsets, trip_bytes = _allocate(builder, trace.nodes, stages)
            if trip_bytes <= room:
                total = price * across * down / size
                yield _Plan(total, chunks[size], stages, offsets, trip_bytes)
                break


def _allocate(
    builder: Builder, nodes: Sequence[Node], stages: Sequence[range]
) -> tuple[dict[Node, int], int]:
    """A value can take the place of one whose every load in this stage it depends on."""
    offsets: dict[Node, int] = {}
    alignment, end = builder.target.vector_alignment, 0
    for stage in stages:
        for node in nodes[stage.start : stage.stop]:
            if not node.users or node.users[-1].index in stage:
                continue
            taken = [
                range(offset, offset + bytes_of(other.value.type))
                for other, offset in offsets.items()
                if other.index in stage
                or any(
                    user.index >= stage.start and not node.ancestors >> user.index & 1
                    for user in other.users
                )
            ]
            size = bytes_of(node.value.type)
            offsets[node] = next(
                start
                for start in itertools.count(0, min(size, alignment))
                if all(start + size <= each.start or each.stop <= start for each in taken)
            )
            end = max(end, offsets[node] + size)
    return offsets, round_up(end, alignment)


def _emit_stage(
    caller: Builder,
    trace: Trace,
    plan: _Plan,
    stage: range,
    walks: Sequence[Walk],
    scratch: Address | None,
) -> None:
    nodes = trace.nodes[stage.start : stage.stop]
    accesses = (each.access for node in nodes for each in (*node.inputs, node))
    operands = sorted({access[0] for access in accesses if access})
    # The scratch array comes twice, for loading and for storing.
    arguments = [walks[operand].start for operand in operands] + ([scratch] * 2 if scratch else [])
    with (
        outlined(caller, arguments) as (builder, pointers, _),
        grid_loop(builder, *plan.chunk, keeps_order=True) as grid,
    ):
        places = {
            operand: grid.walk(pointer, walks[operand].across, walks[operand].down)
            for operand, pointer in zip(operands, pointers, strict=False)
        }
        handed = [grid.loop.walk(each, plan.trip_bytes) for each in pointers[len(operands) :]]
        values: dict[Node, Value] = {}
        loaded_for: dict[Node, Node] = {}
        for node in nodes:
            for source in (each for each in node.inputs if each.index not in stage):
                if source in loaded_for and shares_load(loaded_for[source], node, source):
                    continue
                loaded_for[source] = node
                if source.access:
                    values[source] = trace.emit(builder, source, places, values)
                else:
                    address = handed[0] + plan.offsets[source]
                    values[source] = builder.load(source.value.type, address)
            values[node] = trace.emit(builder, node, places, values)
            if node in plan.offsets:
                builder.store(values[node], handed[1] + plan.offsets[node])
