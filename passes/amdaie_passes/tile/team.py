"""A team is a few cores, one above another, that each make a share of a tile that all of them need.

A core reaches the memories of the cores next to it, as mlir-aie's objectfifos between neighbours
do. The shares are copied rather than read in place, since one matmul keeps a bank busy by itself.
"""

from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import i8
from xdsl.ir import SSAValue

from amdaie_passes.building import memref_type, type_of
from amdaie_passes.dialects.amdaie import BarrierOp, Level
from amdaie_passes.target import Target
from amdaie_passes.tile.core import Core
from amdaie_passes.tile.plan import PerPlan


class _Copy(NamedTuple):
    """A member copies a share from one member's memory to another's."""

    member: int
    share: int
    source: int
    target: int


# fmt: off
_ROUNDS = {
    1: [],
    2: [[_Copy(0, 0, 0, 1), _Copy(1, 1, 1, 0)]],
    # The shares first gather in the two inner memories, of which each member reaches at least one.
    4: [
        [_Copy(0, 0, 0, 1), _Copy(1, 1, 1, 2), _Copy(2, 2, 2, 1), _Copy(3, 3, 3, 2)],
        [_Copy(0, 1, 1, 0), _Copy(1, 3, 2, 1), _Copy(2, 0, 1, 2), _Copy(3, 2, 2, 3),
         _Copy(0, 2, 1, 0), _Copy(1, 3, 2, 0), _Copy(2, 0, 1, 3), _Copy(3, 1, 2, 3)],
    ],
}
# fmt: on
TEAM_SIZES = tuple(_ROUNDS)
"""A team starts at a row that is a multiple of its size."""

_COPY_CYCLES = 25
_BARRIER_CYCLES = 40
"""These are a copy's start and end, and a barrier's locks."""


def all_gather(core: Core, buffer: str, size: int) -> None:
    """Complete a private `buffer` of plain bytes, in which member `i` has made the `i`th share."""
    member = core.row % size
    lowest = core.row - member

    def share_in(holder: int, number: int) -> SSAValue:
        whole = core.private_of(lowest + holder, buffer)
        length = type_of(whole).element_count() // size
        return core.view(whole, memref_type(i8, [length], Level.L1), number * length, "share")

    # The first barrier keeps a core from writing to a tile that its neighbour still reads.
    for copies in [[], *_ROUNDS[size]] if size > 1 else []:
        for _, share, source, target in (copy for copy in copies if copy.member == member):
            core.copy(share_in(source, share), share_in(target, share))
        core.add(BarrierOp(below=member, above=size - 1 - member))


def all_gather_cycles(target: Target, tile_bytes: PerPlan, size: PerPlan) -> PerPlan:
    """Each member makes one copy for each share that it lacks."""
    copy = _COPY_CYCLES + tile_bytes / size / target.vector_alignment
    return (size - 1) * copy + (size > 1) * (1 + np.log2(size)) * _BARRIER_CYCLES
