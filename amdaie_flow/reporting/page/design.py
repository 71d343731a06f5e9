"""Decodes what a kernel does with the array from the bytes that an NPU would get."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from amdaie_flow.binary import pdi
from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.reporting.page.routes import Stream, cascades_of, streams_of
from amdaie_flow.runtime.executable import Configuration
from amdaie_passes.control.instructions import Instruction
from amdaie_passes.control.verify.footprint import footprint
from amdaie_passes.control.verify.survey import Survey
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES

_Span = tuple[Tile, int, int]
"""A span of a tile's memory gives its first byte, and the one past its last."""


@dataclass(frozen=True)
class TileUse:
    memory_bytes: int
    """BDs and the core's program address this much, stacks included."""
    bds: int
    inputs: int
    outputs: int
    """The S2MM and the MM2S channels that have a route."""


@dataclass(frozen=True)
class Design:
    target: Target
    tiles: Mapping[Tile, TileUse]
    """These are in use."""
    streams: Sequence[Stream]
    later_streams: Sequence[Stream]
    """The instruction stream sets these up while the kernel runs."""
    cascades: Sequence[tuple[Tile, Tile]]


def design_of(
    target: Target, configuration: Configuration, rewrites: Iterable[Sequence[Instruction]]
) -> Design:
    """`rewrites` are the runs of instructions with which the kernel changes the configuration."""
    state = Survey(target)
    state.execute(pdi.decode(configuration.pdi))
    first = list(streams_of(target, state))
    later: list[Stream] = []
    for instructions in rewrites:
        state.execute(instructions)
        for stream in streams_of(target, state):
            if not any(stream.is_part_of(known) for known in (*first, *later)):
                later.append(stream)

    channels = {channel for each in (*first, *later) for channel in (each.source, *each.sinks)}
    memory = _covered([*_dma_spans(target, state), *_core_spans(target, configuration.cores)])
    tiles = {
        tile: TileUse(
            memory.get(tile, 0),
            len(state.bds.get(tile, ())),
            *(sum(channel[:2] == (tile, each) for channel in channels) for each in Direction),
        )
        for tile in sorted({*memory, *(channel.tile for channel in channels)})
    }
    cascades = list(cascades_of(state.words, configuration.cores))
    return Design(target, tiles, first, later, cascades)


def _dma_spans(target: Target, state: Survey) -> Iterator[_Span]:
    for (tile, _, _), descriptors in state.descriptors.items():
        for bd in descriptors if tile.kind is not TileKind.SHIM else ():
            size = footprint(bd, bd.iterations).extent * WORD_BYTES
            yield from _located(target, tile, registers.dma_windows(tile.kind), bd.address, size)


def _core_spans(target: Target, cores: Mapping[Tile, CoreProgram]) -> Iterator[_Span]:
    for tile, core in cores.items():
        yield tile, 0, core.needed_stack_bytes
        for name, size in core.buffer_bytes.items():
            yield from _located(target, tile, registers.CORE_WINDOWS, core.symbols[name], size)


def _located(
    target: Target, viewer: Tile, windows: Iterable[registers.Window], address: int, size: int
) -> Iterator[_Span]:
    capacity = target.spec(viewer).memory_bytes
    for window in windows:
        start = address - window.memory_base
        if start < capacity and start + size > 0:
            yield window.tile_from(viewer), max(start, 0), min(start + size, capacity)


def _covered(spans: Iterable[_Span]) -> dict[Tile, int]:
    total: dict[Tile, int] = defaultdict(int)
    reach: dict[Tile, int] = defaultdict(int)
    for tile, start, end in sorted(spans):
        total[tile] += max(0, end - max(start, reach[tile]))
        reach[tile] = max(reach[tile], end)
    return total
