"""Finds the ops that one row-wise kernel can do on the way to a tensor."""

import heapq
from collections.abc import Iterator, Sequence

from iree.compiler import ir

from amdaie_flow.codegen.elementwise import support
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.extent import sizes_of
from amdaie_flow.frontend.reading.formula import CASTS
from amdaie_flow.frontend.reading.reduction import Reduction
from amdaie_flow.frontend.reading.structured import (
    Structured,
    is_encoded,
    is_tensor,
    ops_in,
    producer,
    shape_of,
    users,
)
from amdaie_flow.frontend.reading.trace import Tracer, moved_value
from amdaie_flow.frontend.recognize.epilogue import only_moves_or_widens, scalar_ops

CONCAT, UPDATE = "tensor.concat", "tensor.insert_slice"
_COMBINERS = ("arith.addf", "arith.maximumf", "arith.maxnumf")
NOT_ALONG_ROWS = "it reduces something other than the whole of each row that it writes"

_NOT_ROWWISE = "it is neither a matmul nor an elementwise op or a reduction that the cores have"
_MAX_OPS = 96
_MAX_REDUCTIONS = 4


class Graph:
    """Holds the ops that a row-wise kernel could do, and which of them are still needed."""

    def __init__(self, ops: Sequence[ir.Operation]) -> None:
        self.positions = {op: place for place, op in enumerate(ops) if not refusal(op)}
        self.unused: set[ir.Operation] = set()
        self.after_kernel: set[ir.Operation] = set()
        """These depend on a kernel's result, with only row-wise ops between."""
        self.has_new_neighbours = False
        """An op that stayed on the CPU has since come to follow a kernel."""
        self._statistics: set[ir.Operation] = set()
        """These are reductions, or depend on nothing else."""
        for op in self.positions:
            self.add(op, self.positions[op])

    def add(self, op: ir.Operation, position: int) -> None:
        self.positions[op] = position
        inputs = list(filter(is_tensor, _inputs(op)))
        if any(map(self.follows_kernel, inputs)):
            self.after_kernel.add(op)
        if reduces(op) or (inputs and self._statistics.issuperset(map(producer, inputs))):
            self._statistics.add(op)

    def remove(self, op: ir.Operation) -> None:
        """An erased op must go, since a new one may get its address."""
        del self.positions[op]
        self.after_kernel.discard(op)
        self._statistics.discard(op)

    def follows_kernel(self, value: ir.Value) -> bool:
        op = producer(value)
        return op is not None and (op in self.after_kernel or _imports_result(op))

    def readers(self, op: ir.Operation) -> list[ir.Operation]:
        found = (user for result in op.results for user in users(result))
        return [user for user in found if user.name != "tensor.dim" and user not in self.unused]

    def _region(self, root: ir.Operation, in_place: bool) -> list[ir.Operation]:
        """Lists the root, and then the ops before it that nothing else needs, last first.

        Moves and widening casts join even if something else does, since they cost nothing twice.
        An update `in_place` leaves the ops of its target out.
        """
        region, private = list[ir.Operation](), set[ir.Operation]()
        pending, seen = [-self.positions[root]], {-self.positions[root]: root}
        while pending and len(region) < _MAX_OPS:
            op = seen[heapq.heappop(pending)]
            is_private = op is root or private.issuperset(self.readers(op))
            if op is not root and not self._joins(op, is_private):
                continue
            region.append(op)
            private.update([op] if is_private else [])
            for source in map(producer, _inputs(op)[: 1 if in_place and op is root else None]):
                is_new = source in self.positions and -self.positions[source] not in seen
                if source is not None and is_new and source.block == root.block:
                    seen[-self.positions[source]] = source
                    heapq.heappush(pending, -self.positions[source])
        return region

    def regions(self, root: ir.Operation, *, in_place: bool) -> Iterator[Sequence[ir.Operation]]:
        """Gives the root's region and ever shorter starts of it. None parts a row from its sum."""
        region = self._region(root, in_place)
        for length in range(len(region), 0, -1):
            kept = region[:length]
            sources = {producer(each) for op in kept for each in _inputs(op)}.difference(kept)
            left = sources & self._statistics
            is_parted = any(op in self.after_kernel or op in region for op in left)
            if not is_parted and sum(map(reduces, kept)) <= _MAX_REDUCTIONS:
                yield kept

    def _joins(self, op: ir.Operation, is_private: bool) -> bool:
        if op.name in (CONCAT, UPDATE):
            return is_private and joins_rows(op)
        if not reduces(op) and only_moves_or_widens(op):
            return True
        return is_private and (op in self.after_kernel or not is_constant(op.results[0]))


def reduces(op: ir.Operation) -> bool:
    return (structured := Structured.of(op)) is not None and bool(structured.reduction_loops)


def computes(op: ir.Operation) -> bool:
    """Tells whether the op does more than move and convert elements."""
    if (structured := Structured.of(op)) is None:
        return False
    return any(each.name not in (*CASTS, "arith.constant") for each in ops_in(structured.body)[:-1])


def joins_rows(op: ir.Operation) -> bool:
    """Tells whether a concatenation or an update puts each row together at static places."""
    *outer, width = shape_of(op.result) or [None]
    if op.name == CONCAT:
        return width is not None and op.attributes["dim"].value == len(outer)
    *offsets, start = op.attributes["static_offsets"] if width else [-1]
    if start < 0 or any(offsets) or sizes_of(op.operands[0])[:-1] != sizes_of(op.result)[:-1]:
        return False
    *steps, step = op.attributes["static_strides"]
    size = shape_of(op.operands[0])[-1] if shape_of(op.operands[0]) else None
    return set(steps) <= {1} and size is not None and (step == 1 or size * step == width)


def refusal(op: ir.Operation) -> str | None:
    """Says why no row-wise kernel can do the op, if so."""
    if any(map(is_encoded, op.operands)):
        return "it works on packed elements"
    if op.name in (CONCAT, UPDATE) or moved_value(op) is not None:
        return None
    if (structured := Structured.of(op)) is None or not structured.is_projected:
        return _NOT_ROWWISE
    if structured.reduction_loops:
        return _reduction_refusal(structured)
    formula = Tracer(lambda _: False).through(op, op.results[0])
    if formula is None or len(op.results) > 1:
        return _NOT_ROWWISE
    return next(filter(None, map(support.refusal, scalar_ops(formula.steps))), None)


def _reduction_refusal(op: Structured) -> str | None:
    found = Reduction.giving(op.op.results[0])
    # A maximum that is spelled as a select treats NaN in a way of its own.
    is_known = (joining := producer(op.yielded[0])) is not None and joining.name in _COMBINERS
    if found is None or not is_known or found.start is None or op.input_count != 1:
        return "the cores reduce rows only by sums and maxima of floats"
    sizes = zip(op.loops_of_operand(0), shape_of(op.operands[0]), strict=True)
    loops = [loop for loop, size in sizes if size != 1]
    return None if loops and loops[-1] in op.reduction_loops else NOT_ALONG_ROWS


def _inputs(op: ir.Operation) -> list[ir.Value]:
    """Leaves out the outputs that it overwrites unread."""
    if (structured := Structured.of(op)) is None:
        return list(filter(is_tensor, op.operands))
    pairs = zip(op.operands, structured.body.arguments, strict=False)
    is_map = not structured.reduction_loops
    read = [operand for operand, argument in pairs if any(True for _ in argument.uses)]
    return read if is_map else structured.operands[: structured.input_count]


def _imports_result(op: ir.Operation) -> bool:
    source = producer(op.operands[0]) if op.name == "hal.tensor.import" else None
    return source is not None and source.name == "util.list.get"
