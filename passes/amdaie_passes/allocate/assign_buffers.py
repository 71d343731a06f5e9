"""Give each fifo on a tile its buffers and its locks.

    %fifo = from_memref %a, {%tile} : ... 2>    ->    %ping = buffer(%tile)
                                                      %pong = buffer(%tile)
                                                      %free = lock(%tile(0), 2)
                                                      %full = lock(%tile(1), 0)
                                                      from_buffers({%ping, %pong}, {%free}, {%full})

A fifo that is split among several channels, or joined from them, gets a pair of locks for each:
on one pair, a fast channel would take a slow one's turn. One with a repeat count gets them for
each buffer too, and they count that buffer's readings. A private fifo is just a buffer.
If it is on a single tile, the cores that reach that tile's memory may use it too.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.allocate.locks import LockPool
from amdaie_passes.building import Writer
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import Level, fifo_type
from amdaie_passes.dialects.amdaie.queries import (
    core_around,
    describe_fifo,
    is_private,
    whole_object,
)
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import erase_with_operands, ops_in, users
from amdaie_passes.target.registers import core_window


class AssignBuffers(ModulePass):
    name = "amdaie-assign-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for workgroup in ops_in(op, amdaie.WorkgroupOp):
            locks = LockPool(workgroup)
            for fifo in ops_in(workgroup, amdaie.FromMemrefOp):
                if fifo_type(fifo.result).level is Level.L3:
                    continue
                if not fifo.tiles:
                    raise OpError(fifo, f"{describe_fifo(fifo.result)} is on no tile")
                writer = Writer(workgroup.body.block, InsertPoint.before(fifo))
                if is_private(fifo.result):
                    _make_private(writer, fifo)
                else:
                    _make_ring(writer, fifo, locks)
                erase_with_operands([fifo])


def _make_ring(writer: Writer, fifo: amdaie.FromMemrefOp, locks: LockPool) -> None:
    kind, name = fifo_type(fifo.result), fifo.memref.name_hint
    connections = users(fifo.result, amdaie.ConnectionOp)
    inputs = sum(connection.target is fifo.result for connection in connections)
    depth, repeat_count = kind.depth.data, kind.repeat_count.data
    if repeat_count > (most := target_of(fifo).max_lock_value):
        raise OpError(
            fifo, f"{describe_fifo(fifo.result)} has a repeat count above a lock's {most}"
        )
    pairs = max(1, inputs, len(connections) - inputs) * (depth if repeat_count > 1 else 1)
    buffers, free, full = [], [], []
    for tile in fifo.tiles:
        for _ in range(depth):
            buffers.append(writer.value(amdaie.BufferOp(tile, kind.memref), name))
        for _ in range(pairs):
            free.append(
                writer.value(
                    locks.take(tile, repeat_count if repeat_count > 1 else depth, fifo), "free"
                )
            )
            full.append(writer.value(locks.take(tile, 0, fifo), "full"))
    ring = writer.value(amdaie.FromBuffersOp(buffers, free, full, kind), fifo.result.name_hint)
    fifo.result.replace_all_uses_with(ring)


def _make_private(writer: Writer, fifo: amdaie.FromMemrefOp) -> None:
    memory, name = fifo_type(fifo.result).memref, fifo.memref.name_hint
    buffers = {
        amdaie.tile_of(tile): writer.value(amdaie.BufferOp(tile, memory), name)
        for tile in fifo.tiles
    }
    for access in users(fifo.result, amdaie.AccessOp):
        tile = amdaie.tile_of(core_around(access).tile)
        home = next(iter(buffers)) if len(buffers) == 1 else tile
        if home not in buffers or not core_window(tile, home):
            raise OpError(
                access,
                f"{describe_fifo(fifo.result)} is not on this core's tile {tile}, "
                "or on a single one within its reach",
            )
        whole_object(access).replace_all_uses_with(buffers[home])
        Rewriter.erase_op(access)
