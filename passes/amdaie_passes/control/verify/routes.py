"""Where a stream goes, read from the switches' registers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from amdaie_passes.target import Target, Tile, switch
from amdaie_passes.target.switch import CircuitMaster, PacketMaster, PacketRule, Port, Terminal


class Route(NamedTuple):
    ends: frozenset[Terminal]
    arbiters: frozenset[tuple[Tile, int]]


def trace(
    target: Target, words: Mapping[int, int], source: Terminal, packet_id: int | None
) -> Route:
    """`words` holds the registers by address. `packet_id` is None for data without a header."""
    ends: set[Terminal] = set()
    arbiters: set[tuple[Tile, int]] = set()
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
            beyond = switch.across(tile, output)
            if beyond is None or beyond[0] not in target:
                ends.add(Terminal(tile, output))
            elif beyond[1] in switch.SLAVES[beyond[0].kind] and beyond not in inputs:
                inputs.append(Terminal(*beyond))
    return Route(frozenset(ends), frozenset(arbiters))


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
