"""A channel serves its own fifo and the secondary fifos that share it in a fixed order."""

from collections.abc import Iterator
from math import lcm

from amdaie_passes.dialects.amdaie import ConnectionOp, InterleaveOp, fifo_type
from amdaie_passes.dialects.amdaie.queries import interleaves_of


def bd_order(connection: ConnectionOp, *, is_input: bool) -> Iterator[int | InterleaveOp]:
    """Yield one round at an end of `connection`: interleaves, and the fifo's buffers by number."""
    fifo = connection.target if is_input else connection.source
    slots = [
        (op, op.position.value.data, op.period.value.data)
        for op in interleaves_of(fifo)
        if is_input or op.carrier is connection.result
    ]
    depth = fifo_type(fifo).depth.data
    for count in range(lcm(depth, *(period for _, _, period in slots))):
        yield from (op for op, at, period in slots if at == count % period)
        yield count % depth
        yield from (op for op, at, period in slots if at == period == count % period + 1)
