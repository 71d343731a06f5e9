"""The stream switches' registers make the routes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.lock import Lock
from amdaie_flow.emulator.packets import PacketPort
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.stream import Branch, DeadEnd, Feeder, Inlet, Route
from amdaie_passes.target import Direction, Tile, TileKind, registers, switch
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.switch import CircuitMaster, PacketHeader, PacketMaster, PacketRule, Port

# Words of buffering at each port, from AMD's AM020.
_SLAVE_DEPTH = 4
_LOCAL_MASTER_DEPTH = 2
_LINK_MASTER_DEPTH = 4

_SHIM_DMA_PORTS = {
    (direction, entry.port): entry for (direction, _), entry in switch.SHIM_DMA_PORTS.items()
}


class Switches:
    """`stored` is the array's register file; `changed` must follow each write to a switch."""

    def __init__(self, simulation: Simulation, stored: Mapping[int, int]) -> None:
        self.inlets: dict[tuple[Tile, Port], Inlet] = {}
        """These lie behind the master ports that lead to no other switch."""
        self.packet_ports: dict[tuple[Tile, Port], PacketPort] = {}
        self._simulation = simulation
        self._stored = stored
        self._arbiters: dict[tuple[Tile, int], Lock] = {}
        self._packet_routes: dict[tuple[PacketPort, int, int], Route] = {}
        self._dead_end = cache(DeadEnd)  # So that a route traced twice compares equal.
        self._circuits: set[Route] = set()
        # Dictionaries as ordered sets, which keep runs repeatable.
        self._crossing: defaultdict[Tile, dict[Route, None]] = defaultdict(dict)

    def route(self, feeder: Feeder, tile: Tile, slave: Port) -> Route:
        """Traces the route of something that feeds a slave port."""
        route = Route(feeder, partial(self._from_source, tile, slave))
        route.claim()
        self._circuits.add(route)
        return route

    def changed(self, tile: Tile) -> None:
        crossing = self._crossing.pop(tile, {})
        for route in [route for route in crossing if route.retrace(f"the switch of tile {tile}")]:
            if route in self._circuits or route.feeder.is_sending:
                route.claim()
            route.feeder.resume()

    def trace_packet_routes(self) -> None:
        """Follows every rule that packets could reach, used or not."""
        traced: set[tuple[Tile, Port]] = set()
        while pending := [place for place in self.packet_ports if place not in traced]:
            traced.update(pending)
            for tile, slave in pending:
                for rule in self._rules(tile, slave):
                    self._packet_route(tile, slave, rule)

    def _read(self, address: int) -> int:
        return self._stored.get(address, 0)

    def _masters(self, tile: Tile) -> list[tuple[Port, CircuitMaster | PacketMaster]]:
        first = registers.address(tile, switch.MASTER_BASE[tile.kind])
        return [
            (port, setting)
            for index, port in enumerate(switch.MASTERS[tile.kind])
            if (setting := switch.decode_master(self._read(first + WORD_BYTES * index))) is not None
        ]

    def _is_muxed_off(self, tile: Tile, direction: Direction, port: Port) -> bool:
        """Says whether this is a shim DMA channel's port, with its multiplexer set elsewhere."""
        entry = _SHIM_DMA_PORTS.get((direction, port)) if tile.kind is TileKind.SHIM else None
        if entry is None:
            return False
        return self._read(registers.address(tile, entry.register)) & entry.mask != entry.selected

    def _ends(self, tile: Tile, side: str, port: Port, cause: str) -> list[Branch]:
        return [Branch(self._dead_end(f"{side} {port} of switch {tile}", cause), 0)]

    def _from_source(self, tile: Tile, slave: Port, route: Route) -> list[Branch]:
        self._crossing[tile][route] = None
        if self._is_muxed_off(tile, Direction.MM2S, slave):
            return self._ends(tile, "input", slave, "is not multiplexed to the DMA")
        return self._from_slave(tile, slave, 0, route)

    def _from_slave(self, tile: Tile, slave: Port, depth: int, route: Route) -> list[Branch]:
        self._crossing[tile][route] = None
        word = self._read(switch.slave_address(tile, slave))
        if not word & switch.PORT_ENABLED:
            return self._ends(tile, "input", slave, "is not enabled")
        depth += _SLAVE_DEPTH
        if word & switch.PORT_PACKETS:
            return [Branch(self._packet_port(tile, slave), depth)]
        circuit = CircuitMaster(switch.slave_index(tile.kind, slave))
        masters = [port for port, setting in self._masters(tile) if setting == circuit]
        if not masters:
            return self._ends(tile, "input", slave, "is connected to no output")
        if len(masters) > 1:
            # Words before a fork reach no branch while one is stalled, so they must not count.
            depth = 0
        return [
            branch
            for master in masters
            for branch in self._from_master(tile, slave, master, depth, route)
        ]

    def _from_master(
        self, tile: Tile, slave: Port, master: Port, depth: int, route: Route
    ) -> list[Branch]:
        if not switch.can_connect(tile.kind, slave, master):
            raise HardwareFault(f"switch {tile} cannot connect input {slave} to output {master}")
        if self._is_muxed_off(tile, Direction.S2MM, master):
            return self._ends(tile, "output", master, "is not multiplexed to the DMA")
        if inlet := self.inlets.get((tile, master)):
            return [Branch(inlet, depth + _LOCAL_MASTER_DEPTH)]
        link = switch.across(tile, master)
        if link is None:
            return self._ends(tile, "output", master, "leads to what the emulator does not model")
        neighbour, port = link
        if neighbour not in self._simulation.target or port not in switch.SLAVES[neighbour.kind]:
            return self._ends(tile, "output", master, "leads off the array")
        return self._from_slave(neighbour, port, depth + _LINK_MASTER_DEPTH, route)

    def _packet_port(self, tile: Tile, slave: Port) -> PacketPort:
        if (tile, slave) not in self.packet_ports:
            name, steer = f"input {slave} of switch {tile}", partial(self._steer, tile, slave)
            self.packet_ports[tile, slave] = PacketPort(self._simulation, name, steer)
        return self.packet_ports[tile, slave]

    def _rules(self, tile: Tile, slave: Port) -> Iterator[PacketRule]:
        first = switch.slot_address(tile, slave, 0)
        for slot in range(switch.SLOTS):
            rule = PacketRule.decode(self._read(first + WORD_BYTES * slot))
            if rule is not None and rule.arbiter < switch.ARBITERS:
                yield rule

    def _steer(self, tile: Tile, slave: Port, header: PacketHeader) -> tuple[Lock, Route]:
        for rule in self._rules(tile, slave):
            if rule.matches(header.id):
                return self._arbiter(tile, rule.arbiter), self._packet_route(tile, slave, rule)
        what = "a token with controller id" if slave == switch.TOKEN_SOURCE else "packet"
        raise HardwareFault(
            f"{what} {header.id} from tile {header.source} has no route: "
            f"no rule of {self.packet_ports[tile, slave]} matches it"
        )

    def _arbiter(self, tile: Tile, index: int) -> Lock:
        if (tile, index) not in self._arbiters:
            name = f"arbiter {index} of switch {tile}"
            self._arbiters[tile, index] = Lock(self._simulation, name, value=1)
        return self._arbiters[tile, index]

    def _packet_route(self, tile: Tile, slave: Port, rule: PacketRule) -> Route:
        port = self.packet_ports[tile, slave]
        key = port, rule.arbiter, rule.select
        if key not in self._packet_routes:
            self._packet_routes[key] = Route(port, partial(self._from_arbiter, tile, slave, rule))
        return self._packet_routes[key]

    def _from_arbiter(
        self, tile: Tile, slave: Port, rule: PacketRule, route: Route
    ) -> list[Branch]:
        self._crossing[tile][route] = None
        branches = [
            branch._replace(drops_header=setting.drops_header)
            for master, setting in self._masters(tile)
            if isinstance(setting, PacketMaster)
            and setting.arbiter == rule.arbiter
            and setting.select_mask >> rule.select & 1
            for branch in self._from_master(tile, slave, master, 0, route)
        ]
        cause = f"finds no output for arbiter {rule.arbiter} with master select {rule.select}"
        return branches or self._ends(tile, "input", slave, cause)
