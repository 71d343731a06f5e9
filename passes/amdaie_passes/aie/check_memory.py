"""Refuse buffers that overlap each other, the stack or the end of their tile's memory.

aie.buffer(%tile) {address = 512} : memref<16xi32>  // error: overlaps the stack
aie.core(%tile) { ... }
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.resources import address_of
from amdaie_passes.aie.tile_memory import TileMemory, tile_memories
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import devices_in
from amdaie_passes.target.description import WORD_BYTES


class CheckMemory(ModulePass):
    name = "aie-check-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            for memory in tile_memories(device):
                _check(memory)


def _check(memory: TileMemory) -> None:
    capacity = f"the {memory.spec.memory_bytes} bytes of tile {memory.tile}"
    if memory.core is not None and memory.stack_bytes > memory.spec.memory_bytes:
        raise OpError(memory.core, f"the stack does not fit in {capacity}")
    below, free = "the stack", memory.stack_bytes
    for buffer in sorted(memory.buffers, key=address_of):
        start = address_of(buffer)
        end = start + buffer.size_bytes
        if start < 0 or end > memory.spec.memory_bytes:
            raise OpError(buffer, f"bytes {start} to {end} lie outside {capacity}")
        if start % WORD_BYTES:
            raise OpError(buffer, f"address {start} of tile {memory.tile} is not that of a word")
        if start < free:
            raise OpError(
                buffer, f"the buffer overlaps {below} of tile {memory.tile}, which ends at {free}"
            )
        below, free = f"the buffer at {start}", end
