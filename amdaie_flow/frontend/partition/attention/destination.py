"""Follows an attention's result through its rounding, and the joining of its heads."""

from collections.abc import Iterator
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ZERO, sizes_of
from amdaie_flow.frontend.reading.formula import Apply, Read
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import is_tensor, users
from amdaie_flow.frontend.reading.trace import SLICE, Tracer
from amdaie_flow.frontend.reading.view import View, contiguous


class Destination(NamedTuple):
    tensor: ir.Value
    view: View
    """Where each element of the result goes in `tensor`."""


def destinations(result: ir.Value) -> Iterator[Destination]:
    """The tensors that a kernel could write in place of `result`, nearest first."""
    yield Destination(result, View.whole(result))
    tensor, tracer = result, Tracer(lambda _: True)
    while (user := _only_user(tensor)) is not None:
        tensor = user.result
        match tracer.trace(tensor).steps:
            case (Read(view=view),) | (Read(view=view), Apply("bf16", "arith.truncf")):
                if view.root != result or (inverse := _inverse(view, tensor)) is None:
                    return
                yield Destination(tensor, inverse)
            case _:
                return


def _only_user(tensor: ir.Value) -> ir.Operation | None:
    found = {user for user in users(tensor) if user.name != "tensor.dim"}
    if len(found) != 1 or (user := found.pop()).block != tensor.owner.operation.block:
        return None
    return (
        user if user.name != SLICE and len(user.results) == 1 and is_tensor(user.result) else None
    )


def _inverse(view: View, tensor: ir.Value) -> View | None:
    """None if `view`, which gives the elements of `tensor`, repeats any."""
    sources = [run for (run,) in loop_nest([view]) or ()]
    if any(run.stride == ZERO for run in sources):
        return None
    pairs = zip(sources, contiguous([run.size for run in sources]), strict=True)
    runs = [run for _, run in sorted(pairs, key=lambda pair: -pair[0].stride.estimate)]
    flat = View(tensor, tuple((run,) for run in runs)).collapse([range(len(runs))])
    sizes = sizes_of(view.root)
    return flat.expand([range(len(sizes))], sizes)
