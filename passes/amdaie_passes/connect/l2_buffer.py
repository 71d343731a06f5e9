"""Split a buffer in the memory tiles, together with the copies in and out of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import gcd, prod

from xdsl.builder import Builder
from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.connect.cut import CannotCut, Cut, Placement
from amdaie_passes.connect.host_share import HostShare, builder_at
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import (
    DmaCopyOp,
    FromMemrefOp,
    Level,
    fifo_type,
)
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.slices import Slice, listed
from amdaie_passes.patterns.strided import (
    Dimension,
    Pattern,
    by_address,
    extent,
    inverse,
    row_major_strides,
)
from amdaie_passes.patterns.units import in_bytes, in_units


@dataclass(frozen=True, eq=False)
class Copy:
    """This is a copy, seen from the buffer."""

    op: DmaCopyOp
    fills: bool
    offset: Polynomial
    dimensions: Sequence[Dimension[int]]

    @property
    def far_fifo(self) -> SSAValue:
        return self.op.source if self.fills else self.op.target

    @property
    def far_slice(self) -> Slice:
        return self.op.source_slice if self.fills else self.op.target_slice

    def redirected(self, fifo: SSAValue, near: Slice, far: Slice) -> DmaCopyOp:
        ends = [(fifo, near), (self.far_fifo, far)]
        target, source = ends if self.fills else reversed(ends)
        op = DmaCopyOp(*target, *source)
        op.attributes.update(self.op.attributes)
        op.location = self.op.location
        op.result.name_hint = self.op.result.name_hint
        return op


class L2Buffer:
    """Every method raises `CannotCut` before it changes anything, or not at all."""

    def __init__(self, fifo: FromMemrefOp) -> None:
        alloc = fifo.memref.owner
        if not isinstance(alloc, memref.AllocOp) or not _is_plain(alloc.memref.type):
            raise CannotCut("its memory is not a memref.alloc with a static shape and no layout")
        users = [use.operation for use in alloc.memref.uses if use.operation is not fifo]
        if not all(isinstance(user, memref.DeallocOp) for user in users):
            raise CannotCut("its memory has other users")
        self._fifo, self._alloc, self._deallocs = fifo, alloc, users
        self.shape = fifo_type(fifo.result).memref.get_shape()
        self.length = prod(self.shape)
        copies = [self._copy(use.operation) for use in fifo.result.uses]
        copies.sort(key=lambda copy: _position(copy.op))
        self.host_copies = [c for c in copies if fifo_type(c.far_fifo).level is Level.L3]
        self.tile_copies = [c for c in copies if c not in self.host_copies]
        if not self.tile_copies:
            raise CannotCut("no copy connects it to another tile")

    def _copy(self, op: Operation) -> Copy:
        if not isinstance(op, DmaCopyOp) or op.target is op.source:
            raise CannotCut(f"it is used by an {op.name} that is no copy to or from another fifo")
        fills = op.target is self._fifo.result
        pattern = (op.target_slice if fills else op.source_slice).pattern(self.length)
        dimensions = [
            Dimension(size, stride.constant)
            for size, stride in (pattern.dimensions if pattern else ())
            if size > 0 and stride.constant is not None
        ]
        if pattern is None or len(dimensions) < len(pattern.dimensions):
            raise CannotCut("a copy walks it with a stride or a positive size that is not constant")
        return Copy(op, fills, pattern.offset, dimensions)

    @property
    def is_idle(self) -> bool:
        """Tell whether no tile reads what its copies bring, or writes what they fetch."""
        return all(
            isinstance(copy.far_fifo.owner, FromMemrefOp)
            and copy.far_fifo.has_one_use()
            and not copy.op.result.uses
            for copy in self.tile_copies
        )

    def place(self, cut: Cut) -> dict[Copy, Placement] | None:
        """Return None unless each copy to or from a tile stays in one part."""
        placements = {
            copy: placement
            for copy in self.tile_copies
            if (placement := cut.place(copy.offset, copy.dimensions))
        }
        return placements if len(placements) == len(self.tile_copies) else None

    def split(self, cut: Cut, placements: Mapping[Copy, Placement]) -> None:
        """Parts that no tile reads are left out."""
        parts = sorted({placement.part for placement in placements.values()})
        if len(parts) < cut.parts and not all(copy.fills for copy in self.host_copies):
            raise CannotCut("the host reads a part of it that no tile writes")
        shares = {c: [self._share(c, cut, part) for part in parts] for c in self.host_copies}

        fifos = {part: self._add_fifo(list(_divided(self.shape, cut.parts))) for part in parts}
        for copy, copy_shares in shares.items():
            builder = Builder(InsertPoint.before(copy.op))
            for fifo, (near, far) in zip(fifos.values(), copy_shares, strict=True):
                builder.insert(copy.redirected(fifo, near, far.materialize(builder)))
            Rewriter.erase_op(copy.op)
        for copy, (part, offset) in placements.items():
            near = _slice(offset, list(map(cut.in_part, copy.dimensions)), _offset_builder(copy))
            Rewriter.replace_op(copy.op, copy.redirected(fifos[part], near, copy.far_slice))
        self._erase()

    def separate_readers(self) -> None:
        """Fetch each reader's elements into a fifo of its own, however the slices lie."""
        if [c.fills for c in self.host_copies] != [True] or any(c.fills for c in self.tile_copies):
            raise CannotCut("it is not filled by just one transfer from the host")
        (fetch,) = self.host_copies
        slices = {copy: self._fetch_for(copy, fetch) for copy in self.tile_copies}
        builder = Builder(InsertPoint.before(fetch.op))
        for copy, (sent, order) in slices.items():
            fifo = self._add_fifo([extent(order).stop])
            builder.insert(fetch.redirected(fifo, Slice(), Slice.materialize(sent, builder)))
            Rewriter.replace_op(copy.op, copy.redirected(fifo, Slice.of(order), copy.far_slice))
        Rewriter.erase_op(fetch.op)
        self._erase()

    def _fetch_for(self, copy: Copy, fetch: Copy) -> tuple[Pattern[Polynomial], Pattern[int]]:
        """Return the host's elements that `copy` reads, and the order in which it reads them."""
        if copy.offset.constant is None:
            raise CannotCut("a tile reads it at an offset that is not constant")
        host, objects = fifo_type(fetch.far_fifo).memref, fifo_type(self._fifo.result).memref
        rows, order = by_address(Pattern.of(copy.offset.constant, *copy.dimensions))
        sent = fetch.far_slice.pattern(host.element_count())
        sent = sent and in_units(in_bytes(sent, element_bytes(host)), element_bytes(objects))
        arrival = inverse(Pattern.of(0, *fetch.dimensions)) if fetch.offset == 0 else None
        if fetch.op.result.uses or not sent or not arrival or sent.length % arrival.length:
            raise CannotCut("the host's copy does not fill whole objects from their start")
        wanted = arrival.reordered(rows)
        order_sent = wanted and wanted.repeated(sent.length // arrival.length, arrival.length)
        sent = sent.reordered(order_sent) if order_sent else None
        sent = sent and in_units(in_bytes(sent, element_bytes(objects)), element_bytes(host))
        if sent is None:
            raise CannotCut("what a tile reads is no strided slice of the host's memory")
        return sent, order

    def _erase(self) -> None:
        for op in [*self._deallocs, self._fifo, self._alloc]:
            Rewriter.erase_op(op)

    def _share(self, copy: Copy, cut: Cut, part: int) -> tuple[Slice, HostShare]:
        if copy.op.result.uses:
            raise CannotCut("a core names the host's copy")
        if (offset := copy.offset.constant) is None:
            raise CannotCut("the host's copy starts at an offset in it that is not constant")
        walk = Pattern.of(offset, *copy.dimensions)
        dimensions, selections = cut.share(walk, part)
        host = fifo_type(copy.far_fifo).memref
        far = copy.far_slice if copy.far_slice.sizes else _whole(host)
        sizes = [Polynomial.of(size).constant or 0 for size in far.sizes]
        if min(sizes) < 1:
            raise CannotCut("the host's side of a copy has a size that is not a positive constant")
        walk_bytes = walk.length * element_bytes(fifo_type(self._fifo.result).memref)
        objects, rest = divmod(prod(sizes) * element_bytes(host), walk_bytes)
        if (objects, rest) != (1, 0) and self.is_idle:
            # iree-amd-aie always does this. It moves other data, but here nothing can tell.
            remark(copy.op, "nothing uses this copy's data, so it was split as if of one object")
            objects = 1
        elif rest:
            raise CannotCut("the host's copy does not move a whole number of objects")
        selections = [each._replace(runs=objects * each.runs) for each in selections]
        near = _slice(Polynomial.of(offset), dimensions, Builder(InsertPoint.before(copy.op)))
        return near, HostShare(far, sizes, selections)

    def _add_fifo(self, shape: Sequence[int]) -> SSAValue:
        whole = fifo_type(self._fifo.result)
        part = MemRefType(whole.memref.element_type, shape, memory_space=whole.memref.memory_space)
        alloc = memref.AllocOp([], [], part, self._alloc.alignment)
        fifo = FromMemrefOp(alloc.memref, self._fifo.tiles, whole.holding(part))
        for new, old in ((alloc, self._alloc), (fifo, self._fifo)):
            new.attributes.update(old.attributes)
            new.location = old.location
            new.results[0].name_hint = old.results[0].name_hint
            Rewriter.insert_op(new, InsertPoint.before(old))
        for dealloc in self._deallocs:
            Rewriter.insert_op(memref.DeallocOp.get(alloc), InsertPoint.before(dealloc))
        return fifo.result


def _is_plain(buffer: MemRefType) -> bool:
    return buffer.has_static_shape() and isinstance(buffer.layout, NoneAttr)


def _whole(buffer: MemRefType) -> Slice:
    if not _is_plain(buffer):
        raise CannotCut("the host's copy moves all of a memref with a layout or a dynamic shape")
    shape = buffer.get_shape() or (1,)
    return Slice([0] * len(shape), shape, row_major_strides(shape))


def _divided(shape: Sequence[int], parts: int) -> Iterator[int]:
    for size in shape:
        divisor = gcd(size, parts)
        parts //= divisor
        yield size // divisor


def _position(op: Operation) -> list[int]:
    """Orders ops as they are written."""
    if op.parent is None or (parent := op.parent_op()) is None:
        return []
    return [*_position(parent), op.parent.get_operation_index(op)]


def _offset_builder(copy: Copy) -> Builder:
    """Insert beside the offset that is being replaced, if one op computes all of it."""
    offsets = (copy.op.target_slice if copy.fills else copy.op.source_slice).offsets
    match [offset for offset in offsets if isinstance(offset, SSAValue)]:
        case [value] if isinstance(value.owner, affine.ApplyOp):
            return builder_at(value)
    return Builder(InsertPoint.before(copy.op))


def _slice(offset: Polynomial, dimensions: Sequence[Dimension[int]], builder: Builder) -> Slice:
    """The offset goes on the first dimension whose stride divides it."""
    divides = [stride > 0 and offset % stride == 0 for _, stride in dimensions]
    if not any(divides):
        return _slice(offset, [*dimensions, Dimension(1, 1)], builder)
    sizes, strides = zip(*dimensions, strict=True)
    offsets: list[Index] = [0] * len(sizes)
    index = divides.index(True)
    offsets[index] = listed(offset // strides[index], builder)
    return Slice(offsets, sizes, [listed(stride, builder) for stride in strides])
