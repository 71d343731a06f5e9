"""Have the instruction stream lend an input's channels to a core's third and later inputs.

    scf.for 8 { dma_cpy_nd(%b_l2, %b) }    ->    scf.for 8 { dma_cpy_nd(%b_l2, %b) }
    dma_cpy_nd(%c00_l2, %c)                      %c00 = dma_cpy_nd(%c00_l1, %c)
    %c00 = dma_cpy_nd(%c00_l1, %c00_l2)          core(%tile_00, in : [%a, %b, %c00])
    core(%tile_00, in : [%a, %b, %c00])          borrow %c00 from %b after 8

Once the cores hold the lender's last object, the stream turns the lender's shim channel and the
cores' channels over to a route between them, and afterwards turns them back. That route passes
the memory tile by: its DMA is never touched. `aie/lowering/loans.py` writes the steps.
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
from amdaie_passes.connect.reuse.delivery import (
    Crowd,
    Delivery,
    NotApplicable,
    by_carrier,
    bytes_of,
    cheapest,
    distinct_tiles,
)
from amdaie_passes.connect.reuse.freight import Freight
from amdaie_passes.connect.reuse.timetable import slot_of
from amdaie_passes.dialects.amdaie import (
    AccessOp,
    BorrowOp,
    CoreOp,
    DmaCopyOp,
    FromMemrefOp,
    ObjectFifoType,
    fifo_type,
    tile_of,
)
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import erase_with_operands, ops_in
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, inverse
from amdaie_passes.patterns.units import in_units
from amdaie_passes.settings import ReuseStrategy, fall_back, strategy_of, warn
from amdaie_passes.target import DmaLimits, TileKind
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.switch import SOUTHWARD_LANES


class Reprogram(ModulePass):
    name = "amdaie-reprogram"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewritten = False
        for kernel in ops_in(op, func.FuncOp):
            if strategy_of(kernel) is ReuseStrategy.REPROGRAM and (crowd := Crowd.of(kernel)):
                try:
                    _check_lanes_for_tokens(kernel)
                    operands = crowd.operands()
                    loans = cheapest(range(crowd.channels), partial(_loans, crowd, operands), _cost)
                except NotApplicable as reason:
                    fall_back(kernel, ReuseStrategy.REPROGRAM, str(reason))
                    continue
                _rewrite(crowd, loans)
                rewritten = True
        if rewritten and not (target := target_of(op)).reprograms_memory_tiles:
            warn(
                op,
                f"programming DMAs from the instruction stream is reported to hang {target.name}"
                " when it touches a memory tile, so auto never picks reprogram there; this module"
                " rewrites only switches and the cores' DMAs, which is untried on silicon",
            )


@dataclass(frozen=True)
class _Loan:
    """One tile of an extra operand, on its way to the cores that want it."""

    lender: DmaCopyOp
    objects: int
    """That each core takes from the lender first."""
    deliveries: Sequence[Delivery]
    fetch: DmaCopyOp
    """Where it stands in the host's program."""
    freight: Freight
    landing: Pattern[int]
    """Where the cores' DMAs put each byte that arrives."""


def _check_lanes_for_tokens(kernel: func.FuncOp) -> None:
    outputs: Counter[int] = Counter()
    for core in ops_in(kernel, CoreOp):
        outputs[tile_of(core.tile).column] += len(core.outputs)
    if max(outputs.values()) >= SOUTHWARD_LANES:
        raise NotApplicable("results take every lane down a column, and the cores' tokens need one")


def _loans(crowd: Crowd, operands: Sequence[list[Delivery]], channel: int) -> list[_Loan]:
    fetches = [crowd.last_fetch(operand) for operand in operands]
    if len({fetch.parent for fetch in fetches}) > 1:
        raise NotApplicable("the extra operands are sent from different loops")
    limits = target_of(crowd.kernel).tiles[TileKind.CORE].dma
    loans = []
    for operand, fetch in zip(operands, fetches, strict=True):
        by_shim: dict[SSAValue, list[_Loan]] = defaultdict(list)
        for lender, deliveries in by_carrier(operand, channel).items():
            by_shim[lender.source] += _loans_from(lender, deliveries, fetch, limits)
        # Each shim channel serves one tile at a time, so they take turns and work side by side.
        loans += [loan for turn in zip_longest(*by_shim.values()) for loan in turn if loan]
    lenders = {loan.lender for loan in loans}
    sources = {lender.source for lender in lenders}
    if any(c.source in sources and c not in lenders for c in ops_in(crowd.kernel, DmaCopyOp)):
        raise NotApplicable("the connection also reaches a core that has no such input")
    return loans


def _loans_from(
    lender: DmaCopyOp, deliveries: Sequence[Delivery], fetch: DmaCopyOp, limits: DmaLimits
) -> Iterator[_Loan]:
    position, period = slot_of(fetch, lender.source)
    if position != period:
        raise NotApplicable("an extra operand comes before the connection's last object")
    ring, sent = fifo_type(lender.target), bytes_of(lender.source, lender.source_slice).length
    objects, depth = period * sent // total_bytes(ring.memref), ring.depth.data
    if objects % depth or objects // depth > limits.max_repeats:
        raise NotApplicable(
            f"a core takes {objects} objects in a pass, and one task goes round its {depth} buffers"
            f" 1 to {limits.max_repeats} times"
        )
    host = deliveries[0].fetch.source
    for tile in distinct_tiles(deliveries):
        freight = Freight.straight(host, [tile])
        if freight is None or not _is_one_bd(inverse(freight.order), limits):
            freight = Freight.packed(host, [tile], WORD_BYTES)
        landing = inverse(freight.order)
        if landing is None or landing.length != tile.length:
            raise NotApplicable(f"a tile is not made of whole words of {WORD_BYTES} bytes")
        wanting = [each for each in deliveries if each.tile == tile]
        yield _Loan(lender, objects, wanting, fetch, freight, landing)


def _is_one_bd(walk: Pattern[int] | None, limits: DmaLimits) -> bool:
    words = walk and in_units(walk, WORD_BYTES)
    return words is not None and fit(words, limits)[0].length == 1


def _cost(loans: Sequence[_Loan]) -> tuple[int, int]:
    """The turns of the busiest shim channel; then the steps that the firmware takes in all."""
    return max(Counter(loan.lender.source for loan in loans).values()), len(loans)


def _rewrite(crowd: Crowd, loans: Sequence[_Loan]) -> None:
    body = crowd.kernel.body.block
    writer = Writer(body, InsertPoint.at_start(body))
    after_cores = InsertPoint.after(crowd.cores[-1])
    copies: dict[tuple[CoreOp, SSAValue], SSAValue] = {}
    for loan in loans:
        objects = fifo_type(loan.deliveries[0].forward.target).memref
        with writer.at(crowd.before(loan.fetch)):
            memory = writer.value(memref.AllocOp([], [], objects), "extra")
            tiles = [each.core.tile for each in loan.deliveries]
            fifo = writer.value(FromMemrefOp(memory, tiles, ObjectFifoType(objects)), "extra_fifo")
        landing = in_units(loan.landing, element_bytes(objects))
        assert landing is not None, "it moves whole words"
        with writer.at(InsertPoint.before(loan.fetch)):
            copy = writer.value(DmaCopyOp(fifo, Slice.of(landing), *loan.freight.source(writer)))
        with writer.at(after_cores):
            writer.add(BorrowOp(copy, loan.lender.result, loan.objects))
        for each in loan.deliveries:
            copies[each.core, each.forward.result] = copy
            for read in ops_in(each.core, AccessOp):
                if read.fifo is each.forward.target:
                    read.operands[0] = fifo
    for core in crowd.cores:
        inputs = [copies.get((core, copy), copy) for copy in core.inputs]
        Rewriter.replace_op(core, core.with_copies(inputs, core.outputs))
    deliveries = (each for loan in loans for each in loan.deliveries)
    erase_with_operands(copy for each in deliveries for copy in (each.forward, each.fetch))
    ReuseStrategy.REPROGRAM.attach_to(crowd.kernel)
