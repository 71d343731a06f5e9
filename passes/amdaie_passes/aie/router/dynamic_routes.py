"""Turn the routes that the instruction stream opens for a while into register writes.

Such a route has stream channels of its own, joined for good between its ends. Opening it moves the
source and the destinations over from their own routes, and shuts the branches to other places.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdsl.ir import Block
from xdsl.rewriter import Rewriter

from amdaie_passes.aie.router.channels import Hop
from amdaie_passes.aie.router.nets import Net, Stream, terminal
from amdaie_passes.aie.translate.switches import circuit_writes, switch_writes
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, aiex
from amdaie_passes.dialects.amdaie import RerouteOp
from amdaie_passes.target import Direction, Tile, switch
from amdaie_passes.target.switch import Terminal


class DynamicRoutes:
    def __init__(self, device: aie.DeviceOp) -> None:
        self._device = device
        self._ends = {op: _ends_of(op) for op in device.walk() if isinstance(op, RerouteOp)}
        self._streams: dict[Terminal, dict[Terminal, Stream]] = defaultdict(dict)
        for op, (source, dests) in self._ends.items():
            for dest in dests:
                self._streams[source].setdefault(dest, Stream(op, source, dest))

    @property
    def nets(self) -> list[Net]:
        return [tuple(streams.values()) for streams in self._streams.values()]

    def write_switching(self, hops: Mapping[Tile, Sequence[Hop]]) -> None:
        """Replace each `amdaie.npu.reroute`. The device's switchboxes are complete."""
        if not self._ends:
            return
        configured = {write.address: write.value for write in switch_writes(self._device)}
        by_source: dict[Terminal, list[tuple[Tile, Hop]]] = defaultdict(list)
        for tile, crossing in hops.items():
            for hop in crossing:
                by_source[hop.stream.source].append((tile, hop))

        changed: dict[tuple[Block | None, Terminal], tuple[RerouteOp, dict[int, int]]] = {}
        for op, (source, dests) in self._ends.items():
            _, before = changed.get((op.parent, source), (op, {}))
            after = _settings(by_source[source], dests)
            changed[op.parent, source] = op, after
            usual = {address: configured.get(address, 0) for address in before | after}
            old, new = usual | before, usual | after
            # Ports close before others open, so that no stream has two routes for a moment.
            addresses = sorted((a for a in new if new[a] != old[a]), key=lambda a: bool(new[a]))
            Rewriter.replace_op(op, [aiex.Write32Op(a, new[a]) for a in addresses])
        for op, settings in changed.values():
            if settings:
                raise OpError(op, "its block must end with the configured route restored")


def is_switched(hop: Hop, tile: Tile) -> bool:
    """Tell whether the instruction stream sets this hop, and not the configuration."""
    is_end = (tile, hop.input) == hop.stream.source or (tile, hop.output) == hop.stream.dest
    return is_end and isinstance(hop.stream.flow, RerouteOp)


def _ends_of(op: RerouteOp) -> tuple[Terminal, list[Terminal]]:
    source, *dests = (
        aie.Endpoint.dma(aie.defined_by(tile, aie.TileOp), number) for tile, number in op.ends
    )
    return terminal(op, source, Direction.MM2S), [terminal(op, d, Direction.S2MM) for d in dests]


def _settings(hops: Sequence[tuple[Tile, Hop]], dests: Sequence[Terminal]) -> dict[int, int]:
    """Return the registers that send the words of the hops' source to `dests`, and nowhere else."""
    dynamic = ((tile, hop) for tile, hop in hops if isinstance(hop.stream.flow, RerouteOp))
    route = [(tile, hop) for tile, hop in dynamic if hop.stream.dest in dests]
    inputs = {(tile, hop.input) for tile, hop in route}
    shut = {
        switch.master_address(tile, hop.output): 0
        for tile, hop in hops
        if (tile, hop.input) in inputs and not is_switched(hop, tile)
    }
    opened = (write for tile, hop in route for write in circuit_writes(tile, hop.input, hop.output))
    return shut | {write.address: write.value for write in opened}
