"""Choose a memory tile for each fifo that has none.

    from_memref %lhs_l2, {}    ->    from_memref %lhs_l2, {%tile_c1r1}

A fifo goes under the cores that it serves or, if they lie in several columns, to the least busy
memory tile. It takes its shim channels from the same column.
"""

from collections import defaultdict
from statistics import mean
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer
from amdaie_passes.dialects.amdaie import FromMemrefOp, Level, TileOp, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import (
    carrier_fifo,
    channels_of,
    columns_served,
    interleaves_of,
)
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import made_by, ops_in
from amdaie_passes.settings import columns_of
from amdaie_passes.target import Target, TileKind


class _Load(NamedTuple):
    inputs: int = 0
    outputs: int = 0
    from_host: int = 0
    to_host: int = 0
    memory: int = 0

    def plus(self, other: "_Load") -> "_Load":
        return _Load(*map(sum, zip(self, other, strict=True)))

    def fits(self, target: Target) -> bool:
        tile, shim = target.tiles[TileKind.MEMORY], target.tiles[TileKind.SHIM]
        own, host = tile.dma.channels, shim.dma.channels
        room = _Load(own, own, host, host, tile.memory_bytes)
        return all(used <= most for used, most in zip(self, room, strict=True))


class PlaceObjectFifos(ModulePass):
    name = "amdaie-place-objectfifos"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            fifos = [
                fifo
                for fifo in ops_in(kernel, FromMemrefOp)
                if fifo_type(fifo.result).level is Level.L2 and not carrier_fifo(fifo.result)
            ]
            loads: dict[int, _Load] = defaultdict(_Load)
            # Those with the least choice go first.
            for fifo in sorted(fifos, key=lambda f: (not f.tiles, len(columns_served(f.result)))):
                placed = [tile_of(tile).column for tile in fifo.tiles]
                column = placed[0] if placed else _choose(fifo, loads, columns_of(kernel))
                loads[column] = loads[column].plus(_load(fifo))
                if not fifo.tiles:
                    for each in _with_secondary_fifos(fifo):
                        _move_to(each, column, kernel)


def _with_secondary_fifos(fifo: FromMemrefOp) -> list[FromMemrefOp]:
    return [
        fifo,
        *(made_by(op.secondary_fifo, FromMemrefOp, op) for op in interleaves_of(fifo.result)),
    ]


def _choose(fifo: FromMemrefOp, loads: dict[int, _Load], columns: range) -> int:
    target, load, served = target_of(fifo), _load(fifo), columns_served(fifo.result)

    def preference(column: int) -> tuple[bool, bool, int, float]:
        # If it fits nowhere, the passes that hand out channels and memory will say what is short.
        overflows = not loads[column].plus(load).fits(target)
        busy = loads[column].inputs + loads[column].outputs
        return overflows, served != {column}, busy, abs(column - mean(served or [0]))

    return min(columns, key=preference)


def _load(fifo: FromMemrefOp) -> _Load:
    inputs, outputs = channels_of(fifo.result)
    kinds = [fifo_type(each.result) for each in _with_secondary_fifos(fifo)]
    return _Load(
        inputs=len(inputs),
        outputs=len(outputs),
        from_host=any(fifo_type(copy.source).level is Level.L3 for copy in inputs),
        to_host=any(fifo_type(copy.target).level is Level.L3 for copy in outputs),
        memory=sum(kind.depth.data * total_bytes(kind.memref) for kind in kinds),
    )


def _move_to(fifo: FromMemrefOp, column: int, kernel: func.FuncOp) -> None:
    writer = Writer(kernel.body.block, InsertPoint.before(fifo))
    tile = writer.value(TileOp(writer.index(column), writer.index(1)), f"tile_c{column}r1")
    Rewriter.replace_op(fifo, FromMemrefOp(fifo.memref, [tile], fifo_type(fifo.result)))
