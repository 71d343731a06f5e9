"""A paged attention's plan, and the streams and buffers that follow from it.

Each split of each group has two streams, broadcast to its cores. One brings the cache, still
packed. The other brings the queries and the chunk's keys and values, a few rows at a time.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import bf16, f32, i8

from amdaie_passes.control.bd_shares import share_size
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.wiring import key_tile, result_stream, softmax_buffers
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.tile import BY_COLUMN, Buffer, PerPlan, Stream, Wiring, plain, strips

_L2_DEPTH = 4
"""This keeps DDR busy while the cores are between waves."""
_DENSE_ELEMENTS = 1024
"""An object of the dense stream has about this many, which leaves the memory to the tiles."""
_STACK_BYTES = 3072
"""Unpacking has its table on the stack, besides the frames."""
_STREAM_AXES = ("q_group", "kv_split")


@dataclass(frozen=True)
class PagedPlan(AttentionPlan):
    """The `q_groups` take different key heads."""

    folded_heads: int = 1
    """A token takes this many of a core's `m` rows, for consecutive query heads."""
    packed_depth: int = 2
    """A core's memory holds this many tiles of the cache."""
    team: int = 1
    """This many of the `q_cores` each unpack a share of a tile, and exchange the shares."""

    @property
    def core_tokens(self) -> int:
        return self.m // self.folded_heads

    @property
    def group_queries(self) -> int:
        return self.core_tokens * self.query_tiles

    @property
    def wave_key_heads(self) -> int:
        return self.q_groups * self.key_heads

    @property
    def wave_heads(self) -> int:
        """A wave takes this many of each key head's query heads."""
        return self.query_heads * self.folded_heads

    @property
    def chains(self) -> int:
        """Count the cores of a stream, which all hold different queries."""
        return self.key_heads * self.q_cores

    @property
    def streams(self) -> int:
        """Count the streams of each kind."""
        return self.q_groups * self.kv_splits


def packed_tile(kernel: PagedAttention, plan: PagedPlan) -> PackedTile:
    return PackedTile.of(kernel.geometry, plan.n, plan.key_heads)


def run_slots(kernel: PagedAttention, plan: PagedPlan) -> PerPlan:
    """A tile is gathered in runs of this many slots, each within one page."""
    return plain(np.gcd(kernel.geometry.page_size, plan.n))


def turn_steps(kernel: PagedAttention, plan: PagedPlan) -> PerPlan:
    """The firmware gives a stream this many tiles at a time, so that their BDs fill a chain."""
    bds = plan.n // run_slots(kernel, plan) * len(kernel.geometry.arrays)
    return plain(np.maximum(1, share_size(kernel.shim) // bds))


def dense_rows(kernel: PagedAttention, plan: PagedPlan) -> Buffer:
    """Return an object of the dense stream. It lies in strips for keys, whatever it holds."""
    mac, width = kernel.attention.mac, kernel.geometry.width
    rows = np.gcd(np.gcd(plan.m, plan.n), max(mac.m, _DENSE_ELEMENTS // width))
    return strips("dense", bf16, plain(rows), width, mac.k, depth=2)


def wiring(kernel: PagedAttention, plan: PagedPlan) -> Wiring:
    attention, width = kernel.attention, kernel.geometry.width
    packed, dense = packed_tile(kernel, plan), dense_rows(kernel, plan)
    (rows, pitch), _ = packed.landing
    spread = Buffer("packed", i8, (rows * pitch,), plan.packed_depth)
    inputs = [
        Stream(tile, part, _STREAM_AXES, depth=_L2_DEPTH, separate=_STREAM_AXES, landing=landing)
        for tile, part, landing in (
            (spread, (packed.bytes,), packed.landing),
            (dense, (plain(np.gcd(plan.chains * plan.m, plan.n)), width), ()),
        )
    ]
    private = [
        Buffer("header", i8, (2 * HEADER_BYTES,)),
        strips("queries", bf16, plan.m, width, attention.mac.k),
        key_tile(attention, plan, attention.key).untyped("tile"),
        # Unpacking keeps a second copy of its table here.
        Buffer("spare", f32, (1, 16, 16)),
        *softmax_buffers(attention, plan),
    ]
    output = result_stream(attention, plan, separate=BY_COLUMN)
    return Wiring(plan.grid, inputs, output, private, max(attention.stack_bytes, _STACK_BYTES))
