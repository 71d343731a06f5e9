"""Place each tile's buffers, and give a core's stack all the memory that is left below them.

    aie.buffer(%tile) : memref<1024xi32>  ->  aie.buffer(%tile) {address = 61440} : ...
    aie.core(%tile) {stack_size = 1024}   ->  aie.core(%tile) {stack_size = 61440}

Two accesses to one bank in a cycle stall the core, so the operands of one op go in different banks
as far as there is room. Only Peano knows how much stack a program needs, so `stack_size` is taken
as a minimum.
"""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.bank_pressure import STACK, bank_pressure, twin_tables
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
                if any(buffer.address is None for buffer in memory.buffers):
                    _assign(memory)


class _Request(NamedTuple):
    size: int
    address: int | None
    bank: int | None


class _Problem(NamedTuple):
    """Most cores of a design pose the same one."""

    memory_bytes: int
    bank_bytes: int
    stack_bytes: int
    requests: tuple[_Request, ...]
    pressure: tuple[tuple[tuple[int, int], float], ...]
    """Each pair of requests, or of a request and the stack, has a price for sharing a bank."""


def _assign(memory: TileMemory) -> None:
    # A small buffer would otherwise come last, and end up in the stack's bank.
    twins = twin_tables(memory.core) if memory.core else set()
    buffers = sorted(memory.buffers, key=lambda buffer: _urgency(buffer, buffer in twins))
    size = memory.spec.memory_bytes
    pressure = bank_pressure(memory.core, buffers) if memory.core else {}
    problem = _Problem(
        size,
        size // max(memory.spec.banks, 1),
        memory.stack_bytes,
        tuple(map(_request, buffers)),
        tuple(sorted(pressure.items())),
    )
    addresses = _best_addresses(problem) if memory.core else _place(problem, None)
    if len(addresses) < len(buffers):
        needed = sum(round_up(buffer.size_bytes, BUFFER_ALIGNMENT) for buffer in buffers)
        stack = f" and its stack {memory.stack_bytes}" if memory.core else ""
        raise OpError(
            buffers[len(addresses)],
            f"tile {memory.tile} has no room for this buffer: "
            f"its buffers take {needed} bytes{stack}, of {size}",
        )
    for buffer, address in zip(buffers, addresses, strict=True):
        buffer.address = int32(address)
    if memory.core:
        memory.core.stack_size = int32(max(min(addresses), memory.stack_bytes))


def _urgency(buffer: BufferOp, goes_first: bool) -> tuple[bool, bool, bool, int]:
    return buffer.address is None, buffer.mem_bank is None, not goes_first, -buffer.size_bytes


def _request(buffer: BufferOp) -> _Request:
    address, bank = (None if a is None else a.value.data for a in (buffer.address, buffer.mem_bank))
    return _Request(buffer.size_bytes, address, bank)


@lru_cache(maxsize=64)
def _best_addresses(problem: _Problem) -> list[int]:
    """Start with all buffers packed at the top, and move one or two down while that pays."""
    count = len(problem.requests)
    ceilings = [problem.memory_bytes] * count
    best = _place(problem, ceilings)
    if len(best) < count:
        return best
    hot = sorted({index for pair, _ in problem.pressure for index in pair} - {STACK})
    # The buffers of one fifo are neighbours in the order, and gain only by moving together.
    moves = [*([index] for index in hot), *map(list, itertools.pairwise(hot))]
    tops = range(problem.bank_bytes, problem.memory_bytes + 1, problem.bank_bytes)
    least, has_gained = _price(problem, best), True
    while has_gained:
        has_gained = False
        for moved, top, others_stay in itertools.product(moves, tops, (False, True)):
            # The others may rise into the gap that a move leaves, and so into each other's bank.
            ends = (start + each.size for start, each in zip(best, problem.requests, strict=True))
            others = (
                [round_up(end, problem.bank_bytes) for end in ends] if others_stay else ceilings
            )
            tried = [top if index in moved else old for index, old in enumerate(others)]
            addresses = _place(problem, tried)
            if len(addresses) == count and (price := _price(problem, addresses)) < least:
                ceilings, best, least, has_gained = tried, addresses, price, True
    return best


def _price(problem: _Problem, addresses: Sequence[int]) -> tuple[float, int]:
    """Stalls count first, and then the room for the stack."""
    shares = {STACK: {0: 1.0}}
    for index, (start, (size, _, _)) in enumerate(zip(addresses, problem.requests, strict=True)):
        shares[index] = {}
        for bank in range(start // problem.bank_bytes, -(-(start + size) // problem.bank_bytes)):
            low, high = bank * problem.bank_bytes, (bank + 1) * problem.bank_bytes
            shares[index][bank] = (min(start + size, high) - max(start, low)) / max(size, 1)
    stalls = sum(
        price * share * shares[second].get(bank, 0)
        for (first, second), price in problem.pressure
        for bank, share in shares[first].items()
    )
    return round(stalls, 6), -min(addresses)


def _place(problem: _Problem, ceilings: Sequence[int] | None) -> list[int]:
    """Put each buffer as high as it fits under its ceiling or, without ceilings, as low.

    The result ends at the first buffer that has no room.
    """
    used, addresses = [(0, problem.stack_bytes)], []
    for index, (size, address, bank) in enumerate(problem.requests):
        low, high = 0, problem.memory_bytes if ceilings is None else ceilings[index]
        if bank is not None:
            low, high = bank * problem.bank_bytes, min((bank + 1) * problem.bank_bytes, high)
        if address is None:
            gaps = [(start, end) for start, end in _gaps(used, low, high) if end - start >= size]
            if not gaps:
                break
            highest = (gaps[-1][1] - size) // BUFFER_ALIGNMENT * BUFFER_ALIGNMENT
            address = gaps[0][0] if ceilings is None else highest
        used.append((address, address + size))
        addresses.append(address)
    return addresses


def _gaps(used: Sequence[tuple[int, int]], low: int, high: int) -> list[tuple[int, int]]:
    gaps = []
    for start, end in [*sorted(used), (high, high)]:
        gaps.append((low, min(start, high)))
        low = max(low, round_up(end, BUFFER_ALIGNMENT))
    return gaps
