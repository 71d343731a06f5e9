"""Register writes in the instruction stream can turn one configuration into another.

Nothing resets the array for them, so they undo the old state themselves: they stop the cores, reset
the DMA channels, and clear the routes. docs/hardware.md says where this has been shown to work.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from amdaie_flow.binary import txn
from amdaie_passes.control.instructions import BlockWrite, MaskedWrite, RegisterWrite, Write
from amdaie_passes.target import Target, Tile, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.register_map import Role, register_at

_ROUTING = (Role.SWITCH, Role.CASCADE_CONTROL)


class Setup:
    """A setup sorts the writes that configure a reset array by what they set."""

    def __init__(self, target: Target, writes: Iterable[RegisterWrite]) -> None:
        self.values: defaultdict[Role, dict[int, int]] = defaultdict(dict)
        """Each role maps its registers' addresses to their last values."""
        self.memories: defaultdict[Tile, list[tuple[Role, RegisterWrite]]] = defaultdict(list)
        self.bds: defaultdict[int, list[RegisterWrite]] = defaultdict(list)
        self.pushes: list[RegisterWrite] = []
        for write in writes:
            tile, register = register_at(target, write.address)
            match register.role:
                case Role.PROGRAM | Role.DATA:
                    self.memories[tile].append((register.role, write))
                case Role.BD:
                    self.bds[registers.bd_address(tile, register.number)].append(write)
                case Role.CHANNEL_QUEUE:
                    self.pushes.append(write)
                case role:
                    _store(self.values[role], write)

    @property
    def cores(self) -> list[int]:
        """These are the control registers of the cores that it starts."""
        controls = self.values[Role.CORE_CONTROL]
        return [address for address, value in controls.items() if value & registers.CORE_ENABLE]


def _store(values: dict[int, int], write: RegisterWrite) -> None:
    match write:
        case Write(address, value):
            values[address] = value
        case MaskedWrite(address, value, mask):
            values[address] = values.get(address, 0) & ~mask | value & mask
        case BlockWrite(address, words):
            values.update((address + WORD_BYTES * at, word) for at, word in enumerate(words))


class State(NamedTuple):
    """The array was given `setup`, and streams have since written the registers in `touched`."""

    setup: Setup
    touched: frozenset[int] = frozenset()


def touched_by(instructions: bytes, target: Target) -> frozenset[int]:
    """Gives the registers that a stream may leave unlike the setup. A BD goes by its first word."""
    touched = set()
    for write in txn.decode(instructions, target):
        if not isinstance(write, RegisterWrite):
            continue
        count = len(write.words) if isinstance(write, BlockWrite) else 1
        address, end = write.address, write.address + count * WORD_BYTES
        while address < end:
            tile, register = register_at(target, address)
            is_static = tile.kind is not TileKind.SHIM and register.role is not Role.DATA
            if is_static or register.role in _ROUTING:
                touched.add(address - register.word * WORD_BYTES)
            address += register.words * WORD_BYTES
    return frozenset(touched)


def change(target: Target, states: Collection[State], new: Setup) -> bytes:
    """Makes the stream that gives an idle array the setup `new`, from any of `states`."""
    return txn.encode(_change(target, states, new), target)


def _change(target: Target, states: Collection[State], new: Setup) -> Iterator[RegisterWrite]:
    touched: defaultdict[Role, set[int]] = defaultdict(set)
    for address in {address for state in states for address in state.touched}:
        touched[register_at(target, address)[1].role].add(address)
    setups = [state.setup for state in states]

    cores = sorted({core for setup in (*setups, new) for core in setup.cores})
    yield from (Write(core, registers.CORE_RESET) for core in cores)
    queues = {push.address for old in setups for push in old.pushes} | touched[Role.CHANNEL_QUEUE]
    channels = sorted(queue - registers.CHANNEL_QUEUE for queue in queues)
    yield from (Write(channel, registers.CHANNEL_RESET) for channel in channels)

    for role in _ROUTING:
        for address in sorted(touched[role].union(*(s.values[role] for s in (*setups, new)))):
            value = new.values[role].get(address, 0)
            if address in touched[role] or any(
                old.values[role].get(address, 0) != value for old in setups
            ):
                yield Write(address, value)
    for tile, writes in new.memories.items():
        is_loaded = not touched[Role.PROGRAM] and all(
            old.memories.get(tile) == writes for old in setups
        )
        yield from (write for role, write in writes if role is Role.DATA or not is_loaded)

    controls = dict.fromkeys(channels, 0)
    controls.update(item for item in new.values[Role.CHANNEL_CONTROL].items() if item[1])
    yield from (Write(*item) for item in controls.items())
    # Waiting DMAs have taken from their locks, so even an unchanged lock is written.
    held = {lock for old in setups for lock, value in old.values[Role.LOCK].items() if value}
    locks = dict.fromkeys(sorted(held | touched[Role.LOCK]), 0) | new.values[Role.LOCK]
    yield from (Write(*item) for item in locks.items())
    # A BD holds its own iteration counter, so none counts as unchanged either.
    yield from (write for writes in new.bds.values() for write in writes)
    yield from new.pushes
    yield from (Write(core, 0) for core in new.cores)
    yield from (Write(core, registers.CORE_ENABLE) for core in new.cores)
