"""A core gets its tiles from two sources: the packed stream, and the dense one."""

from dataclasses import dataclass

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, bf16, i8, i32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, SSAValue

from amdaie_passes.building import memref_type, type_of
from amdaie_passes.dialects.amdaie import Level, UnpackOp
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.sweep import Bounds
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile, Rows
from amdaie_passes.kernels.paged.plan import PagedPlan
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.tile import Core, all_gather

_UNCHANGED = Block(arg_types=[bf16, bf16])
_UNCHANGED.add_op(YieldOp(_UNCHANGED.args[0]))


class Header:
    """A core takes a wave's header off the packed stream, and keeps it."""

    def __init__(self, core: Core, packed: PackedTile) -> None:
        self._core, self._packed, self._kept = core, packed, core.private("header")
        # It arrives in rows, as the cache does.
        (_, pitch), (length, _) = packed.landing
        length = min(length, HEADER_BYTES)
        shape = ceil_div(HEADER_BYTES, length), length // WORD_BYTES
        words = core.view(core.read("packed"), _in_core(i32, packed.bytes // WORD_BYTES))
        rows = core.slice(words, shape, (pitch // WORD_BYTES, 1), 0)
        core.add(memref.CopyOp(rows, core.view(self._kept, _in_core(i32, *shape))))

    def codebook(self, side: int) -> SSAValue:
        entries, start = 1 << self._packed.formats[side].bits, self._packed.header_offsets[side]
        return self._core.view(self._kept, _in_core(bf16, entries), start, "codebook")

    def number(self, position: int) -> Polynomial:
        core = self._core
        numbers = core.view(self._kept, _in_core(i32, 3), self._packed.header_offsets[-1])
        word = core.value(memref.LoadOp.get(numbers, [core.index(position)]))
        return Polynomial.of(core.value(arith.IndexCastOp(word, IndexType())))


@dataclass
class Packed:
    """Keys and then values are unpacked from one object, into one buffer."""

    plan: PagedPlan
    tiles: list[MemRefType]
    layout: PackedTile
    header: Header
    first_head: Polynomial

    def keys(self, core: Core, bounds: Bounds) -> SSAValue:
        self._object, self._keys = core.read("packed"), core.index(bounds.keys)
        return self._unpack(core, 0)

    def values(self, core: Core) -> SSAValue:
        return self._unpack(core, 1)

    def _unpack(self, core: Core, side: int) -> SSAValue:
        def matrix(element: Attribute, rows: Rows, name: str) -> SSAValue:
            kind = _in_core(element, self.plan.n, rows.length)
            return core.view(self._object, kind, rows.offset, name)

        own = self.layout.side(core, side, self.first_head, core["kv_head"])
        tile = core.view(core.private("tile"), self.tiles[side], name="tile")
        properties = {
            "blocks": self.layout.formats[side].blocks,
            "first_byte": own.first_byte,
            "share": core.row % self.plan.team,
            "shares": self.plan.team,
        }
        core.run(
            UnpackOp,
            matrix(i8, own.codes, "codes"),
            matrix(bf16, own.scales, "scales"),
            self.header.codebook(side),
            tile,
            core.index(own.first_scale),
            self._keys,
            core.private("spare"),
            **{name: IntegerAttr(number, i64) for name, number in properties.items()},
        )
        all_gather(core, "tile", self.plan.team)
        return tile


@dataclass(frozen=True)
class Dense:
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
        shape, strides = (count, self.rows, width), (height * width, width, 1)
        objects = height // self.rows
        with core.loop(-before * objects, (1 + after) * objects) as number:
            arriving, is_own = core.read("dense"), None
            if before or after:
                is_own = core.value(arith.CmpiOp(number, core.index(objects), "ult"), "is_own")
            with core.when(is_own):
                start = Polynomial.of(number) * (self.rows * width)
                rows = core.slice(tile, shape, strides, start)
                if type_of(arriving).get_shape()[-1] == width:
                    core.add(memref.CopyOp(arriving, rows))
                else:
                    core.map("restripe", _UNCHANGED, [arriving], rows)
        return tile


def _in_core(element: Attribute, *shape: int) -> MemRefType:
    return memref_type(element, shape, Level.L1)
