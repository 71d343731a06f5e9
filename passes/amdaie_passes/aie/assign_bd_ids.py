"""Give each BD an id from the pool of its channel.

    aie.dma_bd(%ping : ...)  ->  aie.dma_bd(%ping : ...) {bd_id = 24, next_bd_id = 25}

A tile's DMA program keeps its BDs for ever. A runtime sequence's task takes from the rest, until
it is awaited or freed.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.resources import bd_id_of, channel_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aiex
from amdaie_passes.dialects.aie import (
    DmaBdOp,
    DmaProgramOp,
    RuntimeSequenceOp,
    bd_chain,
    devices_in,
    int32,
)
from amdaie_passes.target import Target, Tile
from amdaie_passes.target.channel import Channel

_Taken = set[tuple[Tile, int]]


class AssignBdIds(ModulePass):
    name = "aie-assign-bd-ids"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            taken: _Taken = set()
            for program in device.ops_of(DmaProgramOp):
                _assign(device.target, _bds_of(program), taken)
            for sequence in device.ops_of(RuntimeSequenceOp):
                _assign_in_sequence(device.target, sequence, set(taken))


def _bds_of(program: DmaProgramOp) -> dict[DmaBdOp, Channel]:
    bds: dict[DmaBdOp, Channel] = {}
    for start in program.starts:
        channel = channel_of(start)
        for bd in bd_chain(start.dest):
            if bds.setdefault(bd, channel) != channel:
                raise OpError(bd, f"{channel} and {bds[bd]} share a BD")
    return bds


def _assign_in_sequence(target: Target, sequence: RuntimeSequenceOp, taken: _Taken) -> None:
    ops = list(sequence.walk())
    taken |= {
        (channel_of(op).tile, op.id.value.data) for op in ops if isinstance(op, aiex.DmaMemcpyNdOp)
    }
    held: dict[aiex.DmaTaskBase, _Taken] = {}
    for op in ops:
        if isinstance(op, aiex.DmaTaskBase):
            channel, chain = channel_of(op), bd_chain(op.body.blocks[0])
            # The sequence may name a BD that is in use, to rewrite it. The verifier judges that.
            taken -= {(channel.tile, bd_id_of(bd)) for bd in chain if bd.bd_id is not None}
            _assign(target, dict.fromkeys(chain, channel), taken)
            held[op] = {(channel.tile, bd_id_of(bd)) for bd in chain}
        elif isinstance(op, aiex.DmaAwaitTaskOp | aiex.DmaFreeTaskOp):
            taken -= held.pop(op.configured, set())


def _assign(target: Target, bds: dict[DmaBdOp, Channel], taken: _Taken) -> None:
    for bd in sorted(bds, key=lambda bd: bd.bd_id is None):
        channel = bds[bd]
        pool = target.spec(channel.tile).dma.bds_of(channel.number)
        free = [number for number in pool if (channel.tile, number) not in taken]
        choices = f"BDs {pool[0]} to {pool[-1]}"
        if bd.bd_id is None:
            if not free:
                raise OpError(bd, f"{channel} needs another BD, but {choices} are all in use")
            bd.bd_id = int32(free[0])
        elif bd_id_of(bd) not in pool:
            raise OpError(bd, f"{channel} can use only {choices}")
        elif bd_id_of(bd) not in free:
            raise OpError(bd, f"BD {bd_id_of(bd)} of tile {channel.tile} is taken")
        taken.add((channel.tile, bd_id_of(bd)))
    for bd in bds:
        if (successor := bd.successor) is not None:
            bd.next_bd_id = successor.bd_id
