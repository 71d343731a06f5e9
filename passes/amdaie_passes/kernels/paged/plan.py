"""A paged attention's plan, and the streams and buffers that follow from it.

Each split has two streams, broadcast to its cores. One brings the cache, still packed. The other
brings what is bf16: the queries, and the chunk's keys and values.
"""

from dataclasses import dataclass, replace

from xdsl.dialects.builtin import i8

from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.wiring import (
    key_tile,
    query_tile,
    result_stream,
    softmax_buffers,
)
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.tile import Buffer, Stream, Wiring

_L2_DEPTH = 4
"""This keeps DDR busy while the cores are between waves."""


@dataclass(frozen=True)
class PagedPlan(AttentionPlan):
    folded_heads: int = 1
    """A token takes this many of a core's `m` rows, for consecutive query heads."""
    packed_depth: int = 2
    """A core's memory holds this many tiles of the cache."""

    @property
    def core_tokens(self) -> int:
        return self.m // self.folded_heads

    @property
    def group_queries(self) -> int:
        return self.core_tokens * self.query_tiles

    @property
    def wave_heads(self) -> int:
        """A wave takes this many of each key head's query heads."""
        return self.query_heads * self.folded_heads

    @property
    def chains(self) -> int:
        """Count the cores of a split, which all hold different queries."""
        return self.key_heads * self.q_cores


def packed_tile(kernel: PagedAttention, plan: PagedPlan) -> PackedTile:
    return PackedTile(kernel.geometry, plan.n, plan.key_heads)


def wiring(kernel: PagedAttention, plan: PagedPlan) -> Wiring:
    attention, size = kernel.attention, packed_tile(kernel, plan).bytes
    keys = replace(key_tile(attention, plan, attention.key), name="dense")
    packed = Buffer("packed", i8, (size,), plan.packed_depth)
    inputs = [
        Stream(tile, part, ("kv_split",), depth=_L2_DEPTH, separate="kv_split")
        for tile, part in ((packed, (size,)), (keys, (plan.n, attention.key.width)))
    ]
    private = [
        Buffer("header", i8, (HEADER_BYTES,)),
        query_tile(attention, plan).untyped("queries"),
        keys.untyped("unpacked"),
        *softmax_buffers(attention, plan),
    ]
    output = result_stream(attention, plan, separate="column")
    return Wiring(plan.grid, inputs, output, private, attention.stack_bytes)
