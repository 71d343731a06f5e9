"""A paged attention's program. For each tile of queries a core takes the prefix, then the chunk."""

from dataclasses import dataclass
from functools import partial
from math import ceil

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, bf16, i8, i32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, SSAValue

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level, UnpackOp
from amdaie_passes.kernels.attention.core import OnlineSoftmax
from amdaie_passes.kernels.attention.kernel import UNBOUNDED
from amdaie_passes.kernels.attention.sweep import Bounds, Sweep
from amdaie_passes.kernels.attention.wiring import key_tile, query_tile
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.kernels.paged.plan import PagedPlan, packed_tile
from amdaie_passes.kernels.paged.search import step_cycles
from amdaie_passes.kernels.paged.sequence import Batch, Lengths, steps
from amdaie_passes.kernels.paged.transfers import HostProgram
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, Core

_UNCHANGED = Block(arg_types=[bf16, bf16])
_UNCHANGED.add_op(YieldOp(_UNCHANGED.args[0]))


def emit(array: Builder, kernel: PagedAttention, plan: PagedPlan) -> None:
    geometry, batch = kernel.geometry, Batch(array, kernel)
    tokens = None if kernel.op.query_starts else array.parameter(batch.tokens, "tokens")
    # The longest wave is that of a sequence with all the tokens, and a full row of the table.
    rounds = array.floor_div(batch.tokens, plan.group_queries) + 1
    keys = rounds * (batch.capacity + batch.tokens + plan.keys_per_step)
    key_cycles = ceil(step_cycles(kernel, plan, timing_of(kernel.target)) / plan.keys_per_step)
    heads = geometry.key_heads // plan.key_heads, geometry.group // plan.wave_heads
    with array.waves([batch.sequences, *heads], keys * key_cycles) as wave:
        for core in array.cores():
            _write_core(core, kernel, plan, wave[1] * plan.key_heads + core["kv_head"], tokens)
        HostProgram(array, kernel, plan, batch, wave).write()
    ReuseStrategy.COMBINE.attach_to(kernel.function)


def _write_core(
    core: Core,
    kernel: PagedAttention,
    plan: PagedPlan,
    key_head: Polynomial,
    tokens: Polynomial | None,
) -> None:
    """Without `tokens`, the header tells the length of the chunk."""
    attention, packed = kernel.attention, packed_tile(kernel, plan)
    header, unpacked = core.private("header"), core.private("unpacked")
    arriving = core.view(core.read("packed"), memref_type(i8, [HEADER_BYTES], Level.L1))
    core.add(memref.CopyOp(arriving, header))
    numbers = core.view(header, memref_type(i32, [3], Level.L1), packed.header_offsets[-1])

    def number(position: int) -> Polynomial:
        word = core.value(memref.LoadOp.get(numbers, [core.index(position)]))
        return Polynomial.of(core.value(arith.IndexCastOp(word, IndexType())))

    def sweep(query: Polynomial, keys: Polynomial, keys_after: int, split: int) -> Sweep:
        bounds = Bounds(Polynomial.of(-UNBOUNDED), Polynomial.of(keys_after), keys)
        return Sweep(bounds, query, 0, steps(core, plan, keys, split))

    lengths = Lengths(number(0), tokens or number(2) - number(1))
    tiles = [key_tile(attention, plan, each).type for each in (attention.key, attention.value)]
    with core.loop(0, lengths.rounds(core, plan), "round") as round_:
        query = Polynomial.of(round_) * plan.group_queries
        queries = partial(_own_queries, core, kernel, plan)
        softmax = OnlineSoftmax(core, attention, plan, queries, plan.folded_heads)
        prefix = _Prefix(packed, tiles, header, unpacked, key_head)
        # Every split gets as many tiles of the cache as the first.
        softmax.attend(sweep(query, lengths.prefix, UNBOUNDED, split=0), prefix)
        seen = sweep(query, lengths.seen_tokens(core, plan, round_), 0, core["kv_split"])
        later = 2 * (plan.key_heads - 1 - core["kv_head"])
        softmax.attend(seen, _Chunk(tiles[1], unpacked), then=partial(core.discard, "dense", later))
        softmax.finish()


def _own_queries(core: Core, kernel: PagedAttention, plan: PagedPlan) -> SSAValue:
    """The queries of all chains are broadcast, and the core keeps its own."""
    attention, objects = kernel.attention, plan.m // plan.n
    chunk, kept = key_tile(attention, plan, attention.key), core.private("queries")
    before = core["kv_head"] * plan.q_cores + core["q_head"] * plan.query_tiles + core["q_tile"]
    core.discard("dense", before * objects)
    with core.repeat(objects) as number:
        slot = core.view(kept, chunk.type, Polynomial.of(number) * chunk.bytes)
        core.add(memref.CopyOp(core.read("dense"), slot))
    core.discard("dense", (plan.chains - 1 - before) * objects)
    return core.view(kept, query_tile(attention, plan).type, name="queries")


@dataclass
class _Prefix:
    """Keys and then values are unpacked from one object, into one buffer."""

    packed: PackedTile
    tiles: list[MemRefType]
    header: SSAValue
    unpacked: SSAValue
    key_head: Polynomial

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        self._object, self._keys = core.read("packed"), core.index(bounds.keys)
        return self._unpack(core, 0)

    def values(self, core: Core) -> SSAValue:
        return self._unpack(core, 1)

    def _unpack(self, core: Core, number: int) -> SSAValue:
        packed, head = self.packed, self.key_head
        side, (codes, scales) = packed.sides[number], packed.offsets(number)
        if (together := side.heads_together) < packed.geometry.key_heads:
            head -= core.floor_div(head, together) * together
        tile = core.view(self.unpacked, self.tiles[number], name="tile")
        core.run(
            UnpackOp,
            core.view(self._object, side.codes, codes, "codes"),
            core.view(self._object, side.scales, scales, "scales"),
            core.view(self.header, side.codebook, packed.header_offsets[number], "codebook"),
            tile,
            core.index(head * side.format.blocks),
            self._keys,
            core.private("scores"),
            blocks=IntegerAttr(side.format.blocks, i64),
            head=IntegerAttr(core["kv_head"], i64) if packed.heads > 1 else None,
        )
        return tile


@dataclass(frozen=True)
class _Chunk:
    """Each key head's keys and values share a connection, which cuts all into strips for keys."""

    value_tile: MemRefType
    unpacked: SSAValue

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        core.discard("dense", 2 * core["kv_head"])
        return core.read("dense")

    def values(self, core: Core) -> SSAValue:
        values = core.read("dense")
        if values.type == self.value_tile:
            return values
        tile = core.view(self.unpacked, self.value_tile, name="values")
        core.map("restripe", _UNCHANGED, [values], tile)
        return tile
