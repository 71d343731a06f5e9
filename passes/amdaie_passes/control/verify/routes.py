"""Reads where a stream goes from the switches' registers."""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from amdaie_passes.control.verify.tasks import QueuedTask
from amdaie_passes.target import Direction, Target, Tile, registers, switch
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.switch import CircuitMaster, PacketMaster, PacketRule, Port, Terminal


class Hop(NamedTuple):
    """It leads through one switch."""

    tile: Tile
    slave: Port
    master: Port


class Route(NamedTuple):
    ends: frozenset[Terminal]
    arbiters: frozenset[tuple[Tile, int]]
    hops: tuple[Hop, ...]


class Routes:
    """The routes of tasks and tokens, each traced once until a switch changes."""

    def __init__(self, target: Target, words: Mapping[int, int]) -> None:
        """`words` is a live view of the registers."""
        self._target = target
        self._words = words
        self._traced: dict[tuple[Terminal, int], Route] = {}
        self._token_arbiters: set[tuple[Tile, int]] | None = None

    def forget(self) -> None:
        self._traced.clear()
        self._token_arbiters = None

    def of_packets(self, task: QueuedTask) -> list[Route]:
        tile, direction, number = task.channel
        if direction is not Direction.MM2S:
            return []
        source = Terminal(tile, switch.dma_port(tile.kind, direction, number))
        return [self._of(source, bd.packet.id) for bd in task.bds.values() if bd.packet]

    def delivers_tokens(self, channel: Channel) -> bool:
        control = self._words.get(channel.control_address, 0)
        token_id = (control >> registers.CONTROLLER_ID_SHIFT) % switch.PACKET_IDS
        route = self._of(Terminal(channel.tile, switch.TOKEN_SOURCE), token_id)
        return (Tile(channel.tile.column, 0), switch.TOKEN_SINK) in route.ends

    @property
    def token_arbiters(self) -> Set[tuple[Tile, int]]:
        if self._token_arbiters is None:
            self._token_arbiters = {
                arbiter
                for tile in self._target.all_tiles()
                if self._words.get(switch.slave_address(tile, switch.TOKEN_SOURCE))
                for token_id in range(switch.PACKET_IDS)
                for arbiter in self._of(Terminal(tile, switch.TOKEN_SOURCE), token_id).arbiters
            }
        return self._token_arbiters

    def _of(self, source: Terminal, packet_id: int) -> Route:
        if (source, packet_id) not in self._traced:
            self._traced[source, packet_id] = trace(self._target, self._words, source, packet_id)
        return self._traced[source, packet_id]


def trace(
    target: Target, words: Mapping[int, int], source: Terminal, packet_id: int | None
) -> Route:
    """`words` holds the registers by address. `packet_id` is None for data without a header."""
    ends: set[Terminal] = set()
    arbiters: set[tuple[Tile, int]] = set()
    hops: list[Hop] = []
    inputs = [source]
    for tile, port in inputs:
        mode = words.get(switch.slave_address(tile, port), 0)
        if not mode & switch.PORT_ENABLED:
            continue
        rule = None
        if mode & switch.PORT_PACKETS:
            if (rule := _matching_rule(words, tile, port, packet_id)) is None:
                continue
            arbiters.add((tile, rule.arbiter))
        for output in _outputs(words, tile, port, rule):
            hops.append(Hop(tile, port, output))
            beyond = switch.across(tile, output)
            if beyond is None or beyond[0] not in target:
                ends.add(Terminal(tile, output))
            elif beyond[1] in switch.SLAVES[beyond[0].kind] and beyond not in inputs:
                inputs.append(Terminal(*beyond))
    return Route(frozenset(ends), frozenset(arbiters), tuple(hops))


def source_of(target: Target, words: Mapping[int, int], slave: Terminal) -> Terminal | None:
    """Finds where the circuit into a switch's input starts, unless it is cut or has packets."""
    visited = set()
    while (link := switch.across(*slave)) is not None and link[0] in target:
        if slave in visited or (feeder := repeated_by(words, Terminal(*link))) is None:
            return None
        visited.add(slave)
        slave = feeder
    return slave


def repeated_by(words: Mapping[int, int], master: Terminal) -> Terminal | None:
    """The input that an output of a switch repeats, if it is part of a circuit."""
    tile, port = master
    if port not in switch.MASTERS[tile.kind]:
        return None
    return circuit_input(tile, words.get(switch.master_address(tile, port), 0))


def circuit_input(tile: Tile, master_word: int) -> Terminal | None:
    match switch.decode_master(master_word):
        case CircuitMaster(slave) if slave < len(switch.SLAVES[tile.kind]):
            return Terminal(tile, switch.SLAVES[tile.kind][slave])
    return None


def _matching_rule(
    words: Mapping[int, int], tile: Tile, port: Port, packet_id: int | None
) -> PacketRule | None:
    for slot in range(switch.SLOTS):
        rule = PacketRule.decode(words.get(switch.slot_address(tile, port, slot), 0))
        if rule is not None and packet_id is not None and rule.matches(packet_id):
            return rule
    return None


def _outputs(
    words: Mapping[int, int], tile: Tile, port: Port, rule: PacketRule | None
) -> Iterator[Port]:
    slave = switch.slave_index(tile.kind, port)
    masters = switch.MASTERS[tile.kind]
    first = switch.master_address(tile, masters[0])
    for index, output in enumerate(masters):
        match switch.decode_master(words.get(first + 4 * index, 0)):
            case CircuitMaster(repeated) if rule is None and repeated == slave:
                yield output
            case PacketMaster(arbiter, selects) if rule is not None:
                if arbiter == rule.arbiter and selects >> rule.select & 1:
                    yield output
