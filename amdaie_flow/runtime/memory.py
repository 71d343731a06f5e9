"""A loaded module keeps three kinds of memory on the device: constants, state and an arena."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary

from amdaie_flow.runtime.chain import Bytes
from amdaie_flow.runtime.resident import ALIGNMENT, Allocation, Synced
from amdaie_passes.integers import round_up

STATE_SLACK_BYTES = 1 << 16
"""A kernel may read this far past a state's end, for padding that it ignores."""


@dataclass(eq=False)
class Pool:
    """This is one buffer of a submission."""

    size: int = 0
    allocation: Allocation | None = None

    def append(self, size: int, slack: int = 0) -> "Block":
        block = Block(self, size, self.size, size + slack)
        self.size += round_up(size + slack, ALIGNMENT)
        return block

    @property
    def bytes(self) -> Bytes:
        assert self.allocation is not None
        return self.allocation.bytes

    @property
    def on_npu(self) -> Synced | None:
        return None if self.allocation is None else self.allocation.on_npu


@dataclass(eq=False)
class Block:
    pool: Pool
    size: int
    offset: int = 0
    room: int = 0
    """The arena may keep more than `size` for it."""

    @property
    def reach(self) -> int:
        return max(self.size, self.room)

    def read(self) -> Bytes:
        """Gives the bytes as the device has left them."""
        if (on_npu := self.pool.on_npu) is not None:
            on_npu.invalidate(self.offset, self.size)
        return self.pool.bytes[self.offset : self.offset + self.size]

    @contextmanager
    def writing(self) -> Iterator[Bytes]:
        yield self.pool.bytes[self.offset : self.offset + self.size]
        if (on_npu := self.pool.on_npu) is not None:
            on_npu.flush(self.offset, self.size)


class DeviceMemory:
    def __init__(self, allocate: Callable[[int], Allocation], state_sizes: Sequence[int]) -> None:
        self.arena = Pool()
        """All chains share it, since nothing in it outlasts one."""
        self.constants: WeakValueDictionary[Hashable, Block] = WeakValueDictionary()
        """A packed constant stays for as long as the layout of some chain uses it."""
        state = Pool()
        self.states = [state.append(size, STATE_SLACK_BYTES) for size in state_sizes]
        self._allocate = allocate
        self.allocate(state)

    def allocate(self, pool: Pool) -> None:
        if pool.size:
            pool.allocation = self._allocate(pool.size)

    def reserve_arena(self, size: int) -> None:
        if size > self.arena.size or self.arena.allocation is None:
            self.arena.allocation, self.arena.size = None, 0
            self.arena.allocation = self._allocate(max(size, ALIGNMENT))
            self.arena.size = size


def place_by_liveness(lives: Iterable[tuple[Block, int, int]]) -> int:
    """Places blocks that each live from a first step to a last, and gives the total size."""
    live: list[tuple[Block, int]] = []
    total = 0
    for block, first, last in sorted(lives, key=lambda life: (life[1], -life[0].size)):
        live = sorted((each for each in live if each[1] >= first), key=lambda each: each[0].offset)
        block.offset = 0
        for other, _ in live:
            if block.offset + block.size <= other.offset:
                break
            block.offset = max(block.offset, round_up(other.offset + other.size, ALIGNMENT))
        live.append((block, last))
        total = max(total, block.offset + block.size)
    return total
