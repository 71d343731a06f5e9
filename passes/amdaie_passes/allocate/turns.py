"""The order in which a channel serves its own fifo and the cargoes that share it."""

from collections.abc import Iterator
from math import lcm

from amdaie_passes.dialects.amdaie import ConnectionOp, InterleaveOp, fifo_type
from amdaie_passes.dialects.amdaie.queries import cargoes_beside


def turns(connection: ConnectionOp, *, is_input: bool) -> Iterator[int | InterleaveOp]:
    """One round at an end of `connection`: cargoes, and the numbers of the fifo's buffers."""
    fifo = connection.target if is_input else connection.source
    cargoes = [
        (op, op.position.value.data, op.period.value.data)
        for op in cargoes_beside(fifo)
        if is_input or op.carrier is connection.result
    ]
    depth = fifo_type(fifo).depth.data
    for count in range(lcm(depth, *(period for _, _, period in cargoes))):
        yield from (op for op, at, period in cargoes if at == count % period)
        yield count % depth
        yield from (op for op, at, period in cargoes if at == period == count % period + 1)
