"""Place each tile's buffers after its stack, in different banks where there is room for that.

    aie.buffer(%core) : memref<1024xi32>  ->  aie.buffer(%core) {address = 16384} : ...
    aie.buffer(%core) : memref<1024xi32>  ->  aie.buffer(%core) {address = 32768} : ...

Two accesses to one bank in a cycle stall the core. Keeping to banks wastes the gaps between them,
though, so a tile too full for it is packed from the bottom instead.
"""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.tile_memory import TileMemory, tile_memories
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import BufferOp, devices_in, int32
from amdaie_passes.integers import round_up
from amdaie_passes.target.description import BUFFER_ALIGNMENT


class AssignBufferAddresses(ModulePass):
    name = "aie-assign-buffer-addresses"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            for memory in tile_memories(device):
                _assign(memory)


class _Layout:
    """This tracks the ranges of a tile's memory that are in use."""

    def __init__(self, memory: TileMemory) -> None:
        self._size = memory.spec.memory_bytes
        bank_bytes = self._size // max(memory.spec.banks, 1)
        self._banks = [
            range(n * bank_bytes, (n + 1) * bank_bytes) for n in range(memory.spec.banks)
        ]
        self._used = [range(memory.stack_bytes)]
        for buffer in memory.buffers:
            if buffer.address is not None:
                self.take(buffer.address.value.data, buffer)

    def take(self, address: int, buffer: BufferOp) -> None:
        self._used.append(range(address, address + buffer.size_bytes))

    def lowest(self, buffer: BufferOp) -> int | None:
        if buffer.mem_bank is None:
            return self._first_gap(range(self._size), buffer)
        bank = buffer.mem_bank.value.data
        return self._first_gap(self._banks[bank], buffer) if 0 <= bank < len(self._banks) else None

    def in_emptiest_bank(self, buffer: BufferOp) -> int | None:
        if buffer.mem_bank is None:
            for bank in sorted(self._banks, key=self._bytes_used_in):
                if (address := self._first_gap(bank, buffer)) is not None:
                    return address
        return self.lowest(buffer)

    def _bytes_used_in(self, bank: range) -> int:
        return sum(len(range(max(bank.start, r.start), min(bank.stop, r.stop))) for r in self._used)

    def _first_gap(self, within: range, buffer: BufferOp) -> int | None:
        address = within.start
        for used in sorted(self._used, key=lambda used: used.start):
            if address + buffer.size_bytes > used.start:
                address = max(address, round_up(used.stop, BUFFER_ALIGNMENT))
        return address if address + buffer.size_bytes <= within.stop else None


def _assign(memory: TileMemory) -> None:
    unplaced = [buffer for buffer in memory.buffers if buffer.address is None]
    unplaced.sort(key=lambda buffer: (buffer.mem_bank is None, -buffer.size_bytes))
    for choose in (_Layout.in_emptiest_bank, _Layout.lowest):
        addresses = _place(_Layout(memory), unplaced, choose)
        if len(addresses) == len(unplaced):
            for buffer, address in zip(unplaced, addresses, strict=True):
                buffer.address = int32(address)
            return
    needed = sum(round_up(buffer.size_bytes, BUFFER_ALIGNMENT) for buffer in memory.buffers)
    stack = f" and its stack {memory.stack_bytes}" if memory.core else ""
    raise OpError(
        unplaced[len(addresses)],
        f"tile {memory.tile} has no room for this buffer: its buffers take {needed} bytes{stack}, "
        f"of {memory.spec.memory_bytes}",
    )


def _place(
    layout: _Layout, buffers: list[BufferOp], choose: Callable[[_Layout, BufferOp], int | None]
) -> list[int]:
    """Return the buffers' addresses, as far as the first buffer that has no room."""
    addresses = []
    for buffer in buffers:
        if (address := choose(layout, buffer)) is None:
            break
        layout.take(address, buffer)
        addresses.append(address)
    return addresses
