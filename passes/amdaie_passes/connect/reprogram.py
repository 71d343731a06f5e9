"""Have the instruction stream switch an input's channels to a core's third and later inputs.

    scf.for 8 { dma_cpy_nd(%b_l2, %b) }    ->    scf.for 8 { dma_cpy_nd(%b_l2, %b) }
    dma_cpy_nd(%c00_l2, %c)                      %c00 = dma_cpy_nd(%c00_l1, %c)
    %c00 = dma_cpy_nd(%c00_l1, %c00_l2)          core(%tile_00, in : [%a, %b, %c00])
    core(%tile_00, in : [%a, %b, %c00])          reuse_channel %c00 from %b after 8

Once the cores hold the carrier's last object, the stream switches the carrier's shim channel and
the cores' channels over to a route between them, and afterwards back. That route bypasses the
memory tile, whose DMA is never touched. `aie/lowering/channel_reprogramming.py` writes the steps.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer
from amdaie_passes.connect.reuse.host_transfer import HostTransfer, in_elements
from amdaie_passes.connect.reuse.interleave_slot import slot_of
from amdaie_passes.connect.reuse.operand_tiles import (
    NotApplicable,
    Operand,
    OversubscribedCores,
    by_carrier,
    bytes_of,
    cheapest,
    distinct_tiles,
)
from amdaie_passes.dialects.amdaie import (
    AccessOp,
    CoreOp,
    DmaCopyOp,
    FromMemrefOp,
    ObjectFifoType,
    ReuseChannelOp,
    fifo_type,
    tile_of,
)
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import erase_with_operands, ops_in
from amdaie_passes.patterns.fitting import is_one_bd
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, inverse
from amdaie_passes.settings import ReuseStrategy, fall_back, strategy_of, warn
from amdaie_passes.target import DmaLimits, TileKind
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.switch import SOUTHWARD_LANES


class Reprogram(ModulePass):
    name = "amdaie-reprogram"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewritten = False
        for kernel in ops_in(op, func.FuncOp):
            is_asked = strategy_of(kernel) is ReuseStrategy.REPROGRAM
            if is_asked and (cores := OversubscribedCores.of(kernel)):
                try:
                    _check_room_for_tokens(kernel)
                    plan = partial(_switches, cores, cores.operands())
                    _rewrite(cores, cheapest(range(cores.channels), plan, _cost))
                except NotApplicable as reason:
                    fall_back(kernel, ReuseStrategy.REPROGRAM, str(reason))
                    continue
                rewritten = True
        if rewritten and not (target := target_of(op)).reprograms_memory_tiles:
            warn(
                op,
                f"programming DMAs from the instruction stream is reported to hang {target.name}"
                " when it touches a memory tile, so auto never picks reprogram there; this module"
                " rewrites only switches and the cores' DMAs, which is untried on silicon",
            )


@dataclass(frozen=True)
class _Switch:
    """The channels are switched once for each tile of an extra operand."""

    carrier: DmaCopyOp
    objects: int
    """Each core takes so many from the carrier first."""
    tiles: Operand
    fetch: DmaCopyOp
    """The switch stands here in the host's program."""
    transfer: HostTransfer
    landing: Pattern[int]
    """The cores' DMAs put the bytes that arrive at these places."""


def _check_room_for_tokens(kernel: func.FuncOp) -> None:
    outputs: Counter[int] = Counter()
    for core in ops_in(kernel, CoreOp):
        outputs[tile_of(core.tile).column] += len(core.outputs)
    if max(outputs.values()) >= SOUTHWARD_LANES:
        raise NotApplicable(
            "results take every stream channel down a column, and the cores' tokens need one"
        )


def _switches(
    cores: OversubscribedCores, operands: Sequence[Operand], channel: int
) -> list[_Switch]:
    fetches = [cores.last_fetch(operand) for operand in operands]
    if len({fetch.parent for fetch in fetches}) > 1:
        raise NotApplicable("the extra operands are sent from different loops")
    limits = target_of(cores.kernel).tiles[TileKind.CORE].dma
    switches = []
    for operand, fetch in zip(operands, fetches, strict=True):
        by_shim: dict[SSAValue, list[_Switch]] = defaultdict(list)
        for carrier, tiles in by_carrier(operand, channel).items():
            by_shim[carrier.source] += _switches_from(carrier, tiles, fetch, limits)
        # Each shim channel serves one tile at a time, so the order lets them work side by side.
        switches += [switch for row in zip_longest(*by_shim.values()) for switch in row if switch]
    carriers = {switch.carrier for switch in switches}
    sources = {carrier.source for carrier in carriers}
    if any(c.source in sources and c not in carriers for c in ops_in(cores.kernel, DmaCopyOp)):
        raise NotApplicable("the connection also reaches a core that has no such input")
    return switches


def _switches_from(
    carrier: DmaCopyOp, tiles: Operand, fetch: DmaCopyOp, limits: DmaLimits
) -> Iterator[_Switch]:
    position, period = slot_of(fetch, carrier.source)
    if position != period:
        raise NotApplicable("an extra operand comes before the connection's last object")
    ring, sent = fifo_type(carrier.target), bytes_of(carrier.source, carrier.source_slice).length
    objects, depth = period * sent // total_bytes(ring.memref), ring.depth.data
    if objects % depth or objects // depth > limits.max_repeats:
        raise NotApplicable(
            f"a core takes {objects} objects in a wave, and one task goes round its {depth} buffers"
            f" 1 to {limits.max_repeats} times"
        )
    for tile in distinct_tiles(tiles):
        wanting = [each for each in tiles if each.tile == tile]
        transfer = HostTransfer.straight(wanting)
        if transfer is None or not is_one_bd(inverse(transfer.order), limits):
            transfer = HostTransfer.packed(wanting, WORD_BYTES)
        landing = inverse(transfer.order)
        if landing is None or landing.length != tile.length:
            raise NotApplicable(f"a tile is not made of whole words of {WORD_BYTES} bytes")
        yield _Switch(carrier, objects, wanting, fetch, transfer, landing)


def _cost(switches: Sequence[_Switch]) -> tuple[int, int]:
    """Count the busiest shim channel's switches, and then all that the firmware makes."""
    return max(Counter(switch.carrier.source for switch in switches).values()), len(switches)


def _rewrite(cores: OversubscribedCores, switches: Sequence[_Switch]) -> None:
    body = cores.kernel.body.block
    writer = Writer(body, InsertPoint.at_start(body))
    after_cores = InsertPoint.after(cores.cores[-1])
    copies: dict[tuple[CoreOp, SSAValue], SSAValue] = {}
    for switch in switches:
        objects = fifo_type(switch.tiles[0].forward.target).memref
        with writer.at(cores.before(switch.fetch)):
            memory = writer.value(memref.AllocOp([], [], objects), "extra")
            places = [each.core.tile for each in switch.tiles]
            fifo = writer.value(FromMemrefOp(memory, places, ObjectFifoType(objects)), "extra_fifo")
        landing = in_elements(switch.landing, objects)
        with writer.at(InsertPoint.before(switch.fetch)):
            copy = writer.value(DmaCopyOp(fifo, Slice.of(landing), *switch.transfer.source(writer)))
        with writer.at(after_cores):
            writer.add(ReuseChannelOp(copy, switch.carrier.result, switch.objects))
        for each in switch.tiles:
            copies[each.core, each.forward.result] = copy
            for read in ops_in(each.core, AccessOp):
                if read.fifo is each.forward.target:
                    read.operands[0] = fifo
    for core in cores.cores:
        inputs = [copies.get((core, copy), copy) for copy in core.inputs]
        Rewriter.replace_op(core, core.with_copies(inputs, core.outputs))
    replaced = (each for switch in switches for each in switch.tiles)
    erase_with_operands(copy for each in replaced for copy in (each.forward, each.fetch))
    ReuseStrategy.REPROGRAM.attach_to(cores.kernel)
