"""Write the steps by which the control code switches an input's channels to others, and back.

An endless ring of BDs sends no token. So a carrier's channels in the cores get a finite task for
each wave, whose token shows that all its words have arrived and that the route is empty.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import BoolAttr, IndexType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.aie.lowering.chains import End, chain
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, aiex, amdaie
from amdaie_passes.dialects.amdaie import (
    ChannelOp,
    ConnectionOp,
    ReuseChannelOp,
    connection_of,
    tile_of,
)
from amdaie_passes.dialects.amdaie.queries import channel_reuse_of
from amdaie_passes.editing import ops_in
from amdaie_passes.target import Direction, Tile


@dataclass
class ChannelReprogramming:
    tiles: Mapping[Tile, aie.TileOp]
    lowered: Mapping[SSAValue, SSAValue]
    _tasks: dict[ConnectionOp, list[aiex.DmaConfigureTaskOp]] = field(default_factory=dict)

    def write_steps(self, code: amdaie.ControlCodeOp) -> None:
        """Put the steps around the transfers that reuse channels."""
        transfers = {
            transfer: reuse
            for transfer in ops_in(code, amdaie.NpuDmaCopyOp)
            if (reuse := channel_reuse_of(transfer.connection))
        }
        if not transfers:
            return
        first, last = next(iter(transfers)), next(reversed(transfers))
        if first.parent is None or any(each.parent is not first.parent for each in transfers):
            raise OpError(first, "the transfers that reuse channels must stand in one block")

        # For each shim channel, these tasks will take its words.
        busy: dict[aie.Endpoint, list[aiex.DmaConfigureTaskOp]] = defaultdict(list)
        for reuse in {each.carrier: each for each in transfers.values()}.values():
            tasks = self._receive(connection_of(reuse.carrier), reuse.objects.value.data)
            busy[self._shim(reuse)] += tasks
        starts = [aiex.DmaStartTaskOp(task) for tasks in busy.values() for task in tasks]
        Rewriter.insert_op(starts, InsertPoint.at_start(first.parent))

        for transfer, reuse in transfers.items():
            shim, stream = self._shim(reuse), connection_of(reuse.stream)
            steps = _switch(shim, busy[shim], list(map(self._endpoint, stream.target_channels)))
            busy[shim] = self._receive(stream, 1)
            steps += map(aiex.DmaStartTaskOp, busy[shim])
            Rewriter.insert_op(steps, InsertPoint.before(transfer))
        steps = [step for shim, tasks in busy.items() for step in _switch(shim, tasks, [])]
        Rewriter.insert_op(steps, InsertPoint.after(last))

        configured = [task for tasks in self._tasks.values() for task in tasks]
        Rewriter.insert_op(configured, InsertPoint.at_start(_submission_around(first)))

    def _receive(self, connection: ConnectionOp, objects: int) -> list[aiex.DmaConfigureTaskOp]:
        """Return each core's task that takes in so many objects."""
        rounds, rest = divmod(objects, amdaie.fifo_type(connection.target).depth.data)
        if rest:
            raise OpError(connection, "a task goes round all of a fifo's buffers")
        if connection not in self._tasks:
            arriving = End(connection, Direction.S2MM)
            self._tasks[connection] = [
                _task(end, list(chain(arriving, end.tile.position, self.lowered, {})), rounds)
                for end in map(self._endpoint, connection.target_channels)
            ]
        return self._tasks[connection]

    def _shim(self, reuse: ReuseChannelOp) -> aie.Endpoint:
        return self._endpoint(connection_of(reuse.stream).source_channels[0])

    def _endpoint(self, channel: SSAValue) -> aie.Endpoint:
        op = channel.owner
        assert isinstance(op, ChannelOp), "connections verify their channels"
        return aie.Endpoint.dma(self.tiles[tile_of(op.tile)], op.number.value.data)


def _task(
    end: aie.Endpoint, bds: Sequence[Sequence[Operation]], rounds: int
) -> aiex.DmaConfigureTaskOp:
    blocks = [Block(ops) for ops in bds]
    for block, successor in zip(blocks, [*blocks[1:], None], strict=True):
        block.add_op(aie.NextBdOp(successor) if successor else aie.EndOp())
    properties: dict[str, Attribute] = {
        "direction": aie.DirectionAttr(Direction.S2MM),
        "channel": aie.int32(end.port.channel),
        "issue_token": BoolAttr.from_bool(True),
        "repeat_count": aie.int32(rounds - 1),
    }
    return aiex.DmaConfigureTaskOp.build(
        operands=[end.tile],
        properties=properties,
        regions=[Region(blocks)],
        result_types=[IndexType()],
    )


def _switch(
    shim: aie.Endpoint, busy: Sequence[aiex.DmaConfigureTaskOp], to: Sequence[aie.Endpoint]
) -> list[Operation]:
    ends = [(tile, port.channel) for tile, port in (shim, *to)]
    return [*map(aiex.DmaAwaitTaskOp, busy), amdaie.RerouteOp(ends)]


def _submission_around(op: Operation) -> Block:
    while not isinstance(parent := op.parent_op(), amdaie.SubmissionsOp | amdaie.ControlCodeOp):
        assert parent is not None
        op = parent
    return parent.body.block
