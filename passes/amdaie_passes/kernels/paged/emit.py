"""A paged attention's program. For each tile of queries a core takes the prefix, then the chunk."""

from dataclasses import dataclass
from functools import partial
from math import ceil

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, bf16, i8, i32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, SSAValue

from amdaie_passes.building import Number, memref_type, type_of
from amdaie_passes.dialects.amdaie import Level, UnpackOp
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.core import OnlineSoftmax
from amdaie_passes.kernels.attention.kernel import UNBOUNDED
from amdaie_passes.kernels.attention.sweep import Bounds, Sweep
from amdaie_passes.kernels.attention.wiring import key_tile
from amdaie_passes.kernels.paged.cost import Estimate
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.kernels.paged.plan import PagedPlan, dense_rows, packed_tile
from amdaie_passes.kernels.paged.sequence import Batch, Lengths, steps
from amdaie_passes.kernels.paged.transfers import HostProgram
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, Core, all_gather

_UNCHANGED = Block(arg_types=[bf16, bf16])
_UNCHANGED.add_op(YieldOp(_UNCHANGED.args[0]))


def emit(array: Builder, kernel: PagedAttention, plan: PagedPlan) -> None:
    geometry, batch = kernel.geometry, Batch(array, kernel)
    tokens = None if batch.has_starts else array.parameter(batch.tokens, "tokens")
    # The longest wave is that of a sequence with all the tokens, and a full row of the table.
    rounds = array.floor_div(batch.tokens, plan.group_queries) + 1
    keys = rounds * (batch.capacity + batch.tokens + plan.keys_per_step)
    step_cycles = Estimate(kernel, plan, timing_of(kernel.target)).step_cycles
    heads = geometry.key_heads // plan.wave_key_heads, geometry.group // plan.wave_heads
    # A loop over one wave would only take up the cores' program memory.
    counts: list[Number] = [batch.sequences, *(count for count in heads if count > 1)]
    with array.waves(counts, keys * ceil(step_cycles / plan.keys_per_step)) as (sequence, *blocks):
        wave = [sequence, *(blocks.pop(0) if count > 1 else Polynomial.of(0) for count in heads)]
        for core in array.cores():
            first_head = wave[1] * plan.wave_key_heads + core["q_group"] * plan.key_heads
            _write_core(core, kernel, plan, first_head, tokens)
        HostProgram(array, kernel, plan, batch, wave).write()
    ReuseStrategy.COMBINE.attach_to(kernel.function)


def _write_core(
    core: Core,
    kernel: PagedAttention,
    plan: PagedPlan,
    first_head: Polynomial,
    tokens: Polynomial | None,
) -> None:
    """Without `tokens`, the header tells the length of the chunk."""
    attention, packed = kernel.attention, packed_tile(kernel, plan)
    header = _kept_header(core, packed)
    numbers = core.view(header, memref_type(i32, [3], Level.L1), packed.header_offsets[-1])

    def number(position: int) -> Polynomial:
        word = core.value(memref.LoadOp.get(numbers, [core.index(position)]))
        return Polynomial.of(core.value(arith.IndexCastOp(word, IndexType())))

    def sweep(query: Polynomial, keys: Polynomial, keys_after: int, split: int) -> Sweep:
        bounds = Bounds(Polynomial.of(-UNBOUNDED), Polynomial.of(keys_after), keys)
        return Sweep(bounds, query, 0, steps(core, plan, keys, split))

    lengths = Lengths(number(0), tokens or number(2) - number(1))
    tiles = [key_tile(attention, plan, each).type for each in (attention.key, attention.value)]
    dense = _Dense(plan, tiles, dense_rows(kernel, plan).rows)
    with core.loop(0, lengths.rounds(core, plan), "round") as round_:
        query = Polynomial.of(round_) * plan.group_queries
        queries = partial(dense.queries, core)
        softmax = OnlineSoftmax(core, attention, plan, queries, plan.folded_heads)
        prefix = _Prefix(plan, tiles, packed, header, first_head)
        # Every split gets as many tiles of the cache as the first.
        softmax.attend(
            sweep(Polynomial.of(0), lengths.prefix, UNBOUNDED, split=0), prefix, skips_unseen=False
        )
        seen = sweep(query, lengths.seen_tokens(core, plan, round_), 0, core["kv_split"])
        softmax.attend(seen, dense, skips_unseen=False)
        softmax.finish()


def _kept_header(core: Core, packed: PackedTile) -> SSAValue:
    """The header arrives in rows, as the cache does."""
    (_, pitch), (length, _) = packed.landing
    length = min(length, HEADER_BYTES)
    shape = ceil_div(HEADER_BYTES, length), length // WORD_BYTES
    header, arriving = core.private("header"), core.read("packed")
    words = core.view(arriving, memref_type(i32, [packed.bytes // WORD_BYTES], Level.L1))
    rows = core.slice(words, shape, (pitch // WORD_BYTES, 1), 0)
    core.add(memref.CopyOp(rows, core.view(header, memref_type(i32, shape, Level.L1))))
    return header


@dataclass
class _Prefix:
    """Keys and then values are unpacked from one object, into one buffer."""

    plan: PagedPlan
    tiles: list[MemRefType]
    packed: PackedTile
    header: SSAValue
    first_head: Polynomial

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        self._object, self._keys = core.read("packed"), core.index(bounds.keys)
        return self._unpack(core, 0)

    def values(self, core: Core) -> SSAValue:
        return self._unpack(core, 1)

    def _unpack(self, core: Core, side: int) -> SSAValue:
        packed, team, cached = self.packed, self.plan.team, self.packed.formats[side]
        codes, scales = packed.side(core, side, self.first_head, core["kv_head"])
        codebook = memref_type(bf16, [1 << cached.bits], Level.L1)
        tile = core.view(core.private("tile"), self.tiles[side], name="tile")
        numbers = {"blocks": cached.blocks, "first_byte": int(codes.first.constant or 0)}
        numbers |= {"share": core.row % team, "shares": team}
        core.run(
            UnpackOp,
            *(
                core.view(
                    self._object,
                    memref_type(x, (packed.n, rows.length), Level.L1),
                    rows.offset,
                    name,
                )
                for x, rows, name in ((i8, codes, "codes"), (bf16, scales, "scales"))
            ),
            core.view(self.header, codebook, packed.header_offsets[side], "codebook"),
            tile,
            core.index(scales.first),
            self._keys,
            core.private("spare"),
            **{name: IntegerAttr(number, i64) for name, number in numbers.items()},
        )
        all_gather(core, "tile", team)
        return tile


@dataclass(frozen=True)
class _Dense:
    """The stream has the rows of all its cores, `rows` to an object, and each keeps its own."""

    plan: PagedPlan
    tiles: list[MemRefType]
    rows: int

    def queries(self, core: Core) -> SSAValue:
        plan = self.plan
        before = core["kv_head"] * plan.q_cores + core["q_head"] * plan.query_tiles + core["q_tile"]
        return self._filled(core, core.private("queries"), before, plan.chains - 1 - before)

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        tile = core.view(core.private("tile"), self.tiles[0], name="keys")
        return self._filled(core, tile, 2 * core["kv_head"], 0)

    def values(self, core: Core) -> SSAValue:
        tile = core.view(core.private("tile"), self.tiles[1], name="values")
        return self._filled(core, tile, 0, 2 * (self.plan.key_heads - 1 - core["kv_head"]))

    def _filled(self, core: Core, tile: SSAValue, before: int, after: int) -> SSAValue:
        """So many tiles before and after this one are for other cores."""
        count, height, width = type_of(tile).get_shape()
        objects = height // self.rows
        with core.loop(-before * objects, (1 + after) * objects) as number:
            arriving, is_own = core.read("dense"), None
            if before or after:
                is_own = core.value(arith.CmpiOp(number, core.index(objects), "ult"), "is_own")
            with core.when(is_own):
                start = Polynomial.of(number) * (self.rows * width)
                rows = core.slice(
                    tile, (count, self.rows, width), (height * width, width, 1), start
                )
                if type_of(arriving).get_shape()[-1] == width:
                    core.add(memref.CopyOp(arriving, rows))
                else:
                    core.map("restripe", _UNCHANGED, [arriving], rows)
        return tile
