"""What one core does in one pass: for each tile of queries, the prefix, then the chunk."""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IndexType, MemRefType, i8, i32
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.dialects.amdaie import Access, AccessOp, Level
from amdaie_passes.distribute.attention.array import End
from amdaie_passes.distribute.attention.core import CoreProgram, Workspace
from amdaie_passes.distribute.attention.kernel import UNBOUNDED
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.attention.sweep import Bounds, Sweep
from amdaie_passes.distribute.paged.arithmetic import quotient
from amdaie_passes.distribute.paged.packed import HEADER_BYTES
from amdaie_passes.distribute.paged.plan import PagedPlan
from amdaie_passes.distribute.paged.routines import PagedRoutines
from amdaie_passes.distribute.paged.sequence import Lengths, steps
from amdaie_passes.patterns.polynomial import Index, Polynomial

HEADER = memref_type(i8, [HEADER_BYTES], Level.L1)


@dataclass(frozen=True)
class Fifos:
    packed: End
    dense: End
    results: End | None
    header: SSAValue
    queries: SSAValue
    unpacked: SSAValue
    """These three are private, and hold bytes."""
    workspace: Workspace


class PagedCore:
    def __init__(
        self, writer: Writer, plan: PagedPlan, routines: PagedRoutines, seat: Seat, fifos: Fifos
    ) -> None:
        self._writer, self._plan, self._routines = writer, plan, routines
        self._seat, self._fifos = seat, fifos

    def write(self, key_head: SSAValue, tokens: SSAValue | None) -> None:
        """Without `tokens`, the header tells the length of the chunk."""
        writer, plan, fifos = self._writer, self._plan, self._fifos
        header, unpacked = _own(writer, fifos.header), _own(writer, fifos.unpacked)
        writer.add(memref.CopyOp(_view(writer, fifos.packed.read(writer), 0, HEADER), header))
        lengths = self._lengths_in(header, tokens)
        prefix = _Prefix(plan, self._routines, fifos.packed, header, unpacked, key_head)
        chunk = _Chunk(plan, self._routines, fifos.dense, unpacked)

        with writer.loop(0, lengths.rounds(writer, plan), "round") as round_:
            first_query = Polynomial.of(round_) * plan.queries + plan.place_of(self._seat.sharer)[1]
            core = CoreProgram(writer, self._routines, self._seat, fifos.workspace, self._queries)
            core.attend(self._sweep(first_query, lengths.prefix, UNBOUNDED), prefix)
            seen = lengths.seen_tokens(writer, plan, round_)
            core.attend(self._sweep(first_query, seen, 0), chunk)
            core.finish(fifos.results.fifo if fifos.results else None)

    def _lengths_in(self, header: SSAValue, tokens: SSAValue | None) -> Lengths:
        writer, offset = self._writer, self._plan.packed.header_offsets[-1]
        numbers = _view(writer, header, offset, memref_type(i32, [3], Level.L1))

        def number(position: int) -> Polynomial:
            word = writer.value(memref.LoadOp.get(numbers, [writer.index(position)]))
            return Polynomial.of(writer.value(arith.IndexCastOp(word, IndexType())))

        return Lengths(number(0), Polynomial.of(tokens) if tokens else number(2) - number(1))

    def _sweep(self, first_query: Polynomial, keys: Polynomial, keys_after: int) -> Sweep:
        bounds = Bounds(Polynomial.of(-UNBOUNDED), Polynomial.of(keys_after), keys)
        stop = steps(self._writer, self._plan, keys, self._seat.stage)
        return Sweep(bounds, first_query, self._writer.index(0), stop)

    def _queries(self, writer: Writer) -> SSAValue:
        """All sharers' queries are broadcast. The core keeps its own."""
        tiles, cores, dense = self._plan.tiles, self._plan.cores, self._fifos.dense
        chunk, objects = tiles.query_chunk, cores.m // cores.n
        kept = _own(writer, self._fifos.queries)
        discard = partial(_discard, writer, dense)
        discard(self._seat.sharer * objects)
        with writer.repeat(objects) as number:
            slot = _view(writer, kept, Polynomial.of(number) * chunk.bytes, chunk.type)
            writer.add(memref.CopyOp(dense.read(writer), slot))
        discard((cores.sharers - 1 - self._seat.sharer) * objects)
        return _view(writer, kept, 0, tiles.queries)


@dataclass
class _Prefix:
    """Keys and then values are unpacked from one object, into one buffer."""

    plan: PagedPlan
    routines: PagedRoutines
    packed: End
    header: SSAValue
    unpacked: SSAValue
    key_head: SSAValue

    def keys(self, writer: Writer, bounds: Bounds) -> SSAValue:
        self._object, self._keys = self.packed.read(writer), writer.index(bounds.keys)
        return self._unpack(writer, 0)

    def values(self, writer: Writer) -> SSAValue:
        return self._unpack(writer, 1)

    def _unpack(self, writer: Writer, number: int) -> SSAValue:
        plan, attention = self.plan, self.plan.kernel.attention
        side, (codes, scales) = plan.packed.sides[number], plan.packed.offsets(number)
        tile_type = plan.tiles.of((attention.key, attention.value)[number]).type
        head = Polynomial.of(self.key_head)
        if (together := side.heads_together) < plan.kernel.geometry.key_heads:
            head -= quotient(writer, head, together) * together
        tile = _view(writer, self.unpacked, 0, tile_type)
        arguments = [
            _view(writer, self._object, codes, side.codes),
            _view(writer, self._object, scales, side.scales),
            _view(writer, self.header, plan.packed.header_offsets[number], side.codebook),
            tile,
            writer.index(head * side.format.blocks),
            self._keys,
        ]
        writer.add(func.CallOp(self.routines.unpack(side, tile_type).sym_name.data, arguments, []))
        return tile


@dataclass(frozen=True)
class _Chunk:
    """Keys and values share a connection, which cuts both into the strips that keys need."""

    plan: PagedPlan
    routines: PagedRoutines
    dense: End
    unpacked: SSAValue

    def keys(self, writer: Writer, bounds: Bounds) -> SSAValue:
        return self.dense.read(writer)

    def values(self, writer: Writer) -> SSAValue:
        tiles, attention = self.plan.tiles, self.plan.kernel.attention
        arriving, wanted = tiles.of(attention.key).type, tiles.of(attention.value).type
        values = self.dense.read(writer)
        if arriving == wanted:
            return values
        tile = _view(writer, self.unpacked, 0, wanted)
        restripe = self.routines.restripe(arriving, wanted)
        writer.add(func.CallOp(restripe.sym_name.data, [values, tile], []))
        return tile


def _own(writer: Writer, fifo: SSAValue) -> SSAValue:
    return writer.value(AccessOp(fifo, Access.NONE))


def _view(writer: Writer, memory: SSAValue, at: Index | Polynomial, part: MemRefType) -> SSAValue:
    return writer.value(memref.ViewOp(memory, writer.index(at), [], part))


def _discard(writer: Writer, end: End, count: int) -> None:
    if count:
        with writer.loop(0, count):
            end.read(writer)
