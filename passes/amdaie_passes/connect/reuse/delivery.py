"""What each core wants of the inputs that it has no channels for, read from the copies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.dialects.amdaie import CoreOp, DmaCopyOp, Level, fifo_type
from amdaie_passes.dialects.amdaie.queries import loan_to
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in, users
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, inverse, stacked
from amdaie_passes.patterns.units import in_bytes
from amdaie_passes.target import TileKind

_T = TypeVar("_T")


class NotApplicable(Exception):
    """Why the operand cannot take this way."""


@dataclass(frozen=True)
class Delivery:
    """One core's tile of an extra operand, as it travels before the pass."""

    core: CoreOp
    fetch: DmaCopyOp
    forward: DmaCopyOp
    tile: Pattern[Polynomial]
    """The host's bytes, in the order in which they lie in the core's memory."""


@dataclass(frozen=True)
class Crowd:
    """The cores of a kernel that have more inputs than channels."""

    kernel: func.FuncOp
    cores: Sequence[CoreOp]
    channels: int

    @staticmethod
    def of(kernel: func.FuncOp) -> "Crowd | None":
        channels = target_of(kernel).tiles[TileKind.CORE].dma.channels
        cores = [
            core
            for core in ops_in(kernel, CoreOp)
            if sum(not loan_to(copy) for copy in core.inputs) > channels
        ]
        return Crowd(kernel, cores, channels) if cores else None

    def operands(self) -> list[list[Delivery]]:
        """The deliveries of each extra operand."""
        return [
            [_delivery(c, c.inputs[position]) for c in self.cores if position < len(c.inputs)]
            for position in range(self.channels, max(len(core.inputs) for core in self.cores))
        ]

    def last_fetch(self, operand: Sequence[Delivery]) -> DmaCopyOp:
        """Where the operand stands in the host's program."""
        return ops_in(self.kernel, DmaCopyOp)[self.rank(operand)]

    def before(self, op: Operation) -> InsertPoint:
        """A place for what both `op` and the cores must see."""
        assert self.cores[0].parent is not None
        return InsertPoint.before(self.cores[0].parent.find_ancestor_op_in_block(op) or op)

    def rank(self, operand: Sequence[Delivery]) -> int:
        fetches = {each.fetch for each in operand}
        return max(n for n, copy in enumerate(ops_in(self.kernel, DmaCopyOp)) if copy in fetches)


def cheapest(
    channels: Iterable[int], way: Callable[[int], _T], cost: Callable[[_T], tuple[float, ...]]
) -> _T:
    """The way over the channel on which it costs least; or why the first channel will not do."""
    ways, reasons = [], []
    for channel in channels:
        try:
            ways.append(way(channel))
        except NotApplicable as reason:
            reasons.append(reason)
    if not ways:
        raise reasons[0]
    return min(ways, key=cost)


def _delivery(core: CoreOp, copy: SSAValue) -> Delivery:
    forward = copy.owner
    if not isinstance(forward, DmaCopyOp) or fifo_type(forward.source).level is not Level.L2:
        raise NotApplicable("the input does not come from a memory tile")
    match fetches_into(forward.source):
        case [fetch]:
            pass
        case _:
            raise NotApplicable("its memory tile's buffer is not filled by just one transfer")
    unit = element_bytes(fifo_type(fetch.source).memref)
    tile = fetch.source_slice.pattern(fifo_type(fetch.source).memref.element_count())
    tile = tile and in_bytes(tile, unit)
    for order in (
        inverse(bytes_of(fetch.target, fetch.target_slice)),
        bytes_of(forward.source, forward.source_slice),
        inverse(bytes_of(forward.target, forward.target_slice)),
    ):
        tile = tile.reordered(order) if tile and order else None
    if tile is None or tile.length != total_bytes(fifo_type(forward.target).memref):
        raise NotApplicable("its access patterns do not add up to one strided tile")
    return Delivery(core, fetch, forward, tile)


def by_carrier(operand: Sequence[Delivery], channel: int) -> Mapping[DmaCopyOp, list[Delivery]]:
    """Group the deliveries by the copy that is their core's input number `channel`."""
    if len({each.fetch.source for each in operand}) > 1:
        raise NotApplicable("the cores take it from different operands")
    groups: dict[DmaCopyOp, list[Delivery]] = defaultdict(list)
    for each in operand:
        carrier = each.core.inputs[channel].owner
        if not isinstance(carrier, DmaCopyOp) or fifo_type(carrier.source).level is not Level.L2:
            raise NotApplicable("the connection does not come from a memory tile")
        if fifo_type(carrier.source).repeat_count.data > 1:
            raise NotApplicable("the connection sends each object several times")
        groups[carrier].append(each)
    for carrier, passengers in groups.items():
        if len(users(carrier.result, CoreOp)) != len(passengers):
            raise NotApplicable("the connection also reaches a core that has no such input")
        if stacked(distinct_tiles(passengers)) is None:
            raise NotApplicable("the tiles of the connection's cores are not evenly spaced")
    return groups


def distinct_tiles(deliveries: Sequence[Delivery]) -> list[Pattern[Polynomial]]:
    return list(dict.fromkeys(each.tile for each in deliveries))


def fetches_into(fifo: SSAValue) -> list[DmaCopyOp]:
    copies = [copy for copy in users(fifo, DmaCopyOp) if copy.target is fifo]
    if any(fifo_type(copy.source).level is not Level.L3 for copy in copies):
        raise NotApplicable("its memory tile's buffer is not filled by the host")
    return copies


def check_filled_in_order(fifo: SSAValue) -> None:
    whole, fetches = contiguous(total_bytes(fifo_type(fifo).memref)).coalesced(), fetches_into(fifo)
    if not fetches or any(bytes_of(fifo, fetch.target_slice) != whole for fetch in fetches):
        raise NotApplicable("the host does not fill the connection's buffer from start to end")


def bytes_of(fifo: SSAValue, part: Slice) -> Pattern[int]:
    objects = fifo_type(fifo).memref
    if (pattern := part.static_pattern(objects.element_count())) is None:
        raise NotApplicable("an access pattern on a tile is not constant")
    return in_bytes(pattern, element_bytes(objects))
