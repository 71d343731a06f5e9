"""All convolutions and pools of a configuration run one program on its cores.

The loops over patches and taps take much code, so no kernel has a copy of its own. They read their
bounds from the header, and call functions that switch on the header to each kernel's part.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8
from xdsl.ir import SSAValue

from amdaie_passes.building import memref_type, type_of
from amdaie_passes.control.filters import PIXEL_BYTES, Entry, Word
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.kernels.convolution import epilogue, taps
from amdaie_passes.kernels.convolution.header import X_AXIS, Y_AXIS, Header, is_below
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Core

_Key = TypeVar("_Key", bound=Hashable)

Peers = Sequence[Convolution]


def variants(peers: Peers, key: Callable[[Convolution], _Key]) -> dict[_Key, Convolution]:
    """Keep the first kernel with each key. The header numbers them in this order."""
    found: dict[_Key, Convolution] = {}
    for peer in peers:
        found.setdefault(key(peer), peer)
    return found


def write_core(
    core: Core,
    peers: Peers,
    plan: ConvolutionPlan,
    wave: Sequence[Polynomial],
    splits: Polynomial | None,
) -> None:
    memory, tiles, sums = (core.private(name) for name in ("header", "tiles", "accumulator"))
    header, step = Header(core, memory), plan.n * PIXEL_BYTES
    for start in range(0, plan.header_bytes, step):
        piece = memref_type(i8, [min(step, plan.header_bytes - start)], Level.L1)
        _keep_own(core, core.view(memory, piece, start), splits)

    def call(routine: Callable[..., None], *arguments: SSAValue) -> None:
        name = routine.__name__.strip("_")
        core.call(name, routine, memory, tiles, sums, *arguments, peers=peers, plan=plan)

    if any(peer.is_depthwise for peer in peers):
        call(_start)
    place = [*map(core.index, wave), core.index(core["m"])]
    with (
        core.loop(0, header[Word.GROUPS + Y_AXIS], "group_y") as group_y,
        core.loop(0, header[Word.GROUPS + X_AXIS], "group_x") as group_x,
        core.loop(0, header[Word.CHUNKS], "chunk") as chunk,
    ):
        patch = core.read("patch")
        is_own = is_below(core, header.own_chunk(chunk), header[Word.OWN_CHUNKS])
        columns = core.index(header.of_group(Entry.TAPS, X_AXIS, group_x))
        with core.loop(0, core.value(arith.SelectOp(is_own, columns, core.index(0)))) as tap_x:
            call(_cut, patch, group_y, group_x, chunk, tap_x, *place)
            with core.loop(0, header.of_group(Entry.OBJECTS, Y_AXIS, group_y)) as tap_y:
                done = core.index(Polynomial.of(tap_y) + tap_x + chunk + group_x + group_y)
                for weights in _own_filter(core, splits):
                    call(_multiply, weights, group_y, chunk, tap_y, done)
    if any(peer.tile_operands for peer in peers):
        with core.loop(0, header[Word.OPERAND_CHUNKS], "chunk") as chunk:
            call(_take_operand, core.read("patch"), chunk)
    with core.loop(0, header[Word.RESULT_OBJECTS], "object") as number:
        leaving = memref_type(i8, [plan.result_object_bytes(peers[0].mac.n)], Level.L1)
        call(_finish, core.write("result", leaving), number)


def _keep_own(core: Core, memory: SSAValue, splits: Polynomial | None) -> None:
    """Go through one turn of the filter's objects, and copy this column's."""
    if splits is None:
        core.copy(core.read("filter", type_of(memory)), memory)
        return
    own = core.value(arith.AndIOp(core.index(core["m"]), core.index(splits - 1)), "own")
    with core.loop(0, splits, "split") as split:
        arrived = core.read("filter", type_of(memory))
        with core.when(core.value(arith.CmpiOp(split, own, "eq"))):
            core.copy(arrived, memory)


def _own_filter(core: Core, splits: Polynomial | None) -> Iterator[SSAValue]:
    """Yield the next object in each branch. Holding one in place would stall the other columns."""
    with core.when(None if splits is None else is_below(core, splits, 2)):
        yield core.read("filter")
    if splits is not None:
        with core.when(is_below(core, 1, splits)):
            _keep_own(core, set_aside := core.private("set_aside"), splits)
            yield set_aside


def _switch(
    header: Header, word: Word, peers: Peers, key: Callable[[Convolution], Hashable]
) -> Iterator[Convolution]:
    """Yield each variant, while writing the branch that the header's `word` takes for it."""
    core, cases = header.core, [*variants(peers, key).values()]
    chosen = core.index(header[word]) if len(cases) > 1 else None
    for number, case in enumerate(cases):
        with core.when(chosen and core.value(arith.CmpiOp(chosen, core.index(number), "eq"))):
            yield case


def _products(header: Header, peers: Peers) -> Iterator[Convolution]:
    return _switch(header, Word.PRODUCT, peers, lambda peer: peer.product_key)


def _start(core: Core, memory: SSAValue, _tiles: SSAValue, sums: SSAValue, **_: object) -> None:
    """A MAC clears its accumulator by itself, but elementwise taps cannot."""
    header = Header(core, memory)
    with core.when(is_below(core, 0, header[Word.IS_DEPTHWISE])):
        core.fill_with(sums, header.load(Word.START, type_of(sums).element_type))


def _cut(core: Core, *arguments: SSAValue, peers: Peers, plan: ConvolutionPlan) -> None:
    """The taps of one column of the window share a tile, and start at different rows of it."""
    memory, tiles, sums, patch, *groups, chunk, tap_x, wave_y, wave_x, column = arguments
    header, firsts, sizes = Header(core, memory), [], []
    for axis, (group, wave) in enumerate(zip(groups, (wave_y, wave_x), strict=True)):
        start = header.of_group(Entry.START, axis, group) + header[Word.STEP + axis] * wave
        start += header[Polynomial.of(column) * 2 + (Word.ORIGINS + axis)]
        # The host moves a patch that would start before the image.
        moved = core.maximum(start, 0)
        firsts.append(start - moved)
        sizes.append(header.of_group(Entry.SIZE, axis, group) - moved)
    firsts[X_AXIS] += header[Word.SPACING + X_AXIS] * tap_x
    lanes = header[Word.CHANNEL_BYTES] - Polynomial.of(chunk) * PIXEL_BYTES
    numbers = [*map(core.index, (*firsts, *sizes, lanes, header[Word.FILL]))]
    for product in _products(header, peers):
        tile = core.view(tiles, taps.tile_type(product, plan))
        taps.cut_window(core, patch, tile, plan, numbers)
        if not product.filters:
            taps.add_depthwise(header, product, plan, tile, None, sums, groups[Y_AXIS], chunk)


def _multiply(core: Core, *arguments: SSAValue, peers: Peers, plan: ConvolutionPlan) -> None:
    memory, tiles, sums, weights, group_y, chunk, tap_y, done = arguments
    header = Header(core, memory)
    for product in _products(header, peers):
        tile = core.view(tiles, taps.tile_type(product, plan))
        if not product.is_depthwise:
            row = header[Word.SPACING + Y_AXIS] * tap_y
            taps.add_product(core, product, plan, tile, weights, sums, row, is_below(core, done, 1))
        elif product.filters:
            taps.add_depthwise(header, product, plan, tile, weights, sums, group_y, chunk)


def _take_operand(core: Core, *arguments: SSAValue, peers: Peers, plan: ConvolutionPlan) -> None:
    memory, tiles, _, patch, chunk = arguments
    header = Header(core, memory)
    for peer in _switch(header, Word.OPERANDS, peers, lambda peer: peer.operands_key):
        epilogue.take_operand(header, peer, plan, patch, tiles, chunk)


def _finish(core: Core, *arguments: SSAValue, peers: Peers, plan: ConvolutionPlan) -> None:
    memory, tiles, sums, leaving, number = arguments
    header = Header(core, memory)
    for peer in _switch(header, Word.EPILOGUE, peers, lambda peer: peer.epilogue_key):
        epilogue.finish(header, peer, plan, sums, tiles, leaving, number)
