"""Follows an attention's result through its rounding, and the joining of its heads."""

from collections.abc import Iterator
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ZERO, sizes_of
from amdaie_flow.frontend.reading.formula import Apply, Formula, Read
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import element_type, followers
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View, contiguous


class Destination(NamedTuple):
    tensor: ir.Value
    view: View
    """This gives the elements of `tensor` as a view of the product's result."""

    def placement(self) -> View | None:
        """Tells where each element of the matmul goes in `tensor`, unless one goes twice."""
        sources = [run for (run,) in loop_nest([self.view]) or ()]
        if any(run.stride == ZERO for run in sources):
            return None
        pairs = zip(sources, contiguous([run.size for run in sources]), strict=True)
        runs = [run for _, run in sorted(pairs, key=lambda pair: -pair[0].stride.estimate)]
        flat = View(self.tensor, tuple((run,) for run in runs)).collapse([range(len(runs))])
        sizes = sizes_of(self.view.root)
        return flat.expand([range(len(sizes))], sizes)


def destinations(first: Destination) -> Iterator[Destination]:
    """Gives the tensors that a kernel could write, nearest first."""
    yield first
    tracer = Tracer(lambda _: True)
    tracer.known[first.tensor] = Formula((Read(element_type(first.tensor), first.view),))
    for tensor in followers(first.tensor):
        match tracer.trace(tensor).steps:
            case (Read(view=view),) | (Read(view=view), Apply("bf16", "arith.truncf")) if (
                view.root == first.view.root
            ):
                yield Destination(tensor, view)
            case _:
                return
