"""Read what each core wants of the inputs that it has no channels for.

The split for connection reuse has left each such tile alone in an L2 fifo, which one transfer from
the host fills. So that transfer names the tile, and the copies only put its bytes in order.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.dialects.amdaie import CoreOp, DmaCopyOp, Level, fifo_type
from amdaie_passes.dialects.amdaie.queries import channel_reuse_of, describe_fifo
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in, users
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, extent, inverse, stacked
from amdaie_passes.patterns.units import in_bytes
from amdaie_passes.target import TileKind

_T = TypeVar("_T")


class NotApplicable(Exception):
    """The message says why the operand cannot travel like this."""


@dataclass(frozen=True)
class OperandTile:
    """One core's tile of an extra operand comes by `fetch` to L2, and by `forward` from there."""

    core: CoreOp
    fetch: DmaCopyOp
    forward: DmaCopyOp
    sent: Pattern[Polynomial]
    """`fetch` reads these bytes of the host's memory."""
    order: Pattern[int]
    """The core's memory holds the bytes that were sent in this order."""
    tile: Pattern[Polynomial]
    """The core's memory holds these bytes of the host's."""


Operand = Sequence[OperandTile]
"""An extra operand has a tile for each core that takes it."""


@dataclass(frozen=True)
class OversubscribedCores:
    """These cores of a kernel have more inputs than channels."""

    kernel: func.FuncOp
    cores: Sequence[CoreOp]
    channels: int

    @staticmethod
    def of(kernel: func.FuncOp) -> "OversubscribedCores | None":
        channels = target_of(kernel).tiles[TileKind.CORE].dma.channels
        cores = [
            core
            for core in ops_in(kernel, CoreOp)
            if sum(not channel_reuse_of(copy) for copy in core.inputs) > channels
        ]
        return OversubscribedCores(kernel, cores, channels) if cores else None

    def operands(self) -> list[Operand]:
        return [
            [_operand_tile(c, c.inputs[position]) for c in self.cores if position < len(c.inputs)]
            for position in range(self.channels, max(len(core.inputs) for core in self.cores))
        ]

    def last_fetch(self, operand: Operand) -> DmaCopyOp:
        """Find where the operand stands in the host's program."""
        return ops_in(self.kernel, DmaCopyOp)[self.rank(operand)]

    def before(self, op: Operation) -> InsertPoint:
        """Find a place for what both `op` and the cores must see."""
        assert self.cores[0].parent is not None
        return InsertPoint.before(self.cores[0].parent.find_ancestor_op_in_block(op) or op)

    def rank(self, operand: Operand) -> int:
        fetches = {each.fetch for each in operand}
        return max(n for n, copy in enumerate(ops_in(self.kernel, DmaCopyOp)) if copy in fetches)


def cheapest(
    channels: Iterable[int], plan: Callable[[int], _T], cost: Callable[[_T], tuple[float, ...]]
) -> _T:
    """Return the cheapest channel's plan, or raise why the first channel will not do."""
    plans, reasons = [], []
    for channel in channels:
        try:
            plans.append(plan(channel))
        except NotApplicable as reason:
            reasons.append(reason)
    if not plans:
        raise reasons[0]
    return min(plans, key=cost)


def _operand_tile(core: CoreOp, copy: SSAValue) -> OperandTile:
    forward = copy.owner
    if not isinstance(forward, DmaCopyOp) or fifo_type(forward.source).level is not Level.L2:
        raise NotApplicable("the input does not come from a memory tile")
    fifo, read = forward.source, bytes_of(forward.source, forward.source_slice)
    if extent(read) != range(total_bytes(fifo_type(fifo).memref)):
        raise NotApplicable(f"{describe_fifo(fifo)} is not split into the cores' tiles")
    if len(fetches := fetches_into(fifo)) != 1:
        raise NotApplicable("its memory tile's buffer is not filled by just one transfer")
    (fetch,) = fetches
    sent, order = host_bytes(fetch), inverse(bytes_of(fifo, fetch.target_slice))
    if sent and order and sent.length != order.length:
        raise NotApplicable("its transfer does not bring just one object")
    for walk in (read, inverse(bytes_of(forward.target, forward.target_slice))):
        order = order and walk and order.reordered(walk)
    tile = sent and order and sent.reordered(order)
    if not (sent and order and tile) or tile.length != total_bytes(
        fifo_type(forward.target).memref
    ):
        raise NotApplicable("its access patterns do not add up to one strided tile")
    return OperandTile(core, fetch, forward, sent, order, tile)


def by_carrier(operand: Operand, channel: int) -> Mapping[DmaCopyOp, Operand]:
    """Group the tiles by the copy that is their core's input number `channel`."""
    if len({each.fetch.source for each in operand}) > 1:
        raise NotApplicable("the cores take it from different operands")
    groups: dict[DmaCopyOp, list[OperandTile]] = defaultdict(list)
    for each in operand:
        carrier = each.core.inputs[channel].owner
        if not isinstance(carrier, DmaCopyOp) or fifo_type(carrier.source).level is not Level.L2:
            raise NotApplicable("the connection does not come from a memory tile")
        if fifo_type(carrier.source).repeat_count.data > 1:
            raise NotApplicable("the connection sends each object several times")
        groups[carrier].append(each)
    for carrier, tiles in groups.items():
        if len(users(carrier.result, CoreOp)) != len(tiles):
            raise NotApplicable("the connection also reaches a core that has no such input")
        if stacked(distinct_tiles(tiles)) is None:
            raise NotApplicable("the tiles of the connection's cores are not evenly spaced")
    return groups


def distinct_tiles(operand: Operand) -> list[Pattern[Polynomial]]:
    return list(dict.fromkeys(each.tile for each in operand))


def fetches_into(fifo: SSAValue) -> list[DmaCopyOp]:
    copies = [copy for copy in users(fifo, DmaCopyOp) if copy.target is fifo]
    if any(fifo_type(copy.source).level is not Level.L3 for copy in copies):
        raise NotApplicable("its memory tile's buffer is not filled by the host")
    return copies


def check_filled_in_order(fifo: SSAValue) -> None:
    whole, fetches = contiguous(total_bytes(fifo_type(fifo).memref)).coalesced(), fetches_into(fifo)
    if not fetches or any(bytes_of(fifo, fetch.target_slice) != whole for fetch in fetches):
        raise NotApplicable("the host does not fill the connection's buffer from start to end")


def host_bytes(fetch: DmaCopyOp) -> Pattern[Polynomial] | None:
    """Return the bytes that `fetch` reads, unless their number is known only at run time."""
    host = fifo_type(fetch.source).memref
    sent = fetch.source_slice.pattern(host.element_count())
    return sent and in_bytes(sent, element_bytes(host))


def bytes_of(fifo: SSAValue, part: Slice) -> Pattern[int]:
    objects = fifo_type(fifo).memref
    if (pattern := part.static_pattern(objects.element_count())) is None:
        raise NotApplicable("an access pattern on a tile is not constant")
    return in_bytes(pattern, element_bytes(objects))
