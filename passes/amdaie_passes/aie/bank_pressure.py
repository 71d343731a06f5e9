"""Finds which buffers a core uses at the same time, and so should lie in different banks."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from amdaie_passes.dialects.aie import BufferOp, CoreOp
from amdaie_passes.dialects.amdaie import UnpackOp

STACK = -1
"""This stands for the stack, which holds scratch arrays and spills, among indices of buffers."""

_STACK_SHARE = 0.25
_REDUCTION_WEIGHT = 8
"""A matmul goes over its operands many times, and other ops go over theirs once."""
_TABLE_WEIGHT = 32
"""Every lookup reads a table on the stack, and its twin in a spare buffer."""


def bank_pressure(core: CoreOp, buffers: Sequence[BufferOp]) -> dict[tuple[int, int], float]:
    """Return a price for each pair of indices of `buffers` that some op uses together."""
    index_of: dict[object, int] = {buffer: index for index, buffer in enumerate(buffers)}
    pressure: dict[tuple[int, int], float] = defaultdict(float)
    for op in core.walk():
        views = [operand for operand in op.operands if isinstance(operand.type, MemRefType)]
        if op.results or len(views) < 2:
            continue
        # An operand is one of the buffers of its fifo, each in turn.
        choices = [{index_of[b] for b in _origins(view, set()) if b in index_of} for view in views]
        shares = [{index: 1 / len(each) for index in each} for each in choices]
        weight = _REDUCTION_WEIGHT if _reduces(op) else 1
        for one, other in itertools.combinations([{STACK: _STACK_SHARE}, *shares], 2):
            for first, second in itertools.product(one, other):
                if first != second:
                    pressure[first, second] += weight * one[first] * other[second]
    for twin in twin_tables(core) & set(buffers):
        pressure[STACK, index_of[twin]] += _TABLE_WEIGHT
    return pressure


def twin_tables(core: CoreOp) -> set[Operation]:
    """Return the buffers that `amdaie.unpack` takes as spare memory."""
    twins: set[Operation] = set()
    calls = [op for op in core.walk() if isinstance(op, func.CallOp)]
    for call in calls:
        if (
            isinstance(callee := SymbolTable.lookup_symbol(call, call.callee), func.FuncOp)
            and callee.body.blocks
        ):
            spares = {op.spare for op in callee.body.walk() if isinstance(op, UnpackOp)}
            for given, parameter in zip(call.operands, callee.args, strict=True):
                twins.update(_origins(given, set()) if parameter in spares else ())
    return twins


def _reduces(op: Operation) -> bool:
    if isinstance(op, func.CallOp):
        callee = SymbolTable.lookup_symbol(op, op.callee)
        return callee is not None and any(map(_reduces, callee.walk()))
    return isinstance(op, LinalgStructuredOperation) and any(
        kind.data is IteratorType.REDUCTION for kind in op.get_iterator_types()
    )


def _origins(view: SSAValue, seen: set[SSAValue]) -> Iterator[Operation]:
    """Yield the buffers that `view` may lie in, looking through views, selects and regions."""
    seen.add(view)
    op = view.owner if isinstance(view.owner, Operation) else view.owner.parent_op()
    if isinstance(op, BufferOp):
        yield op
    elif op is not None:
        ends = (block.last_op for region in op.regions for block in region.blocks)
        for source in [*op.operands, *(each for end in ends if end for each in end.operands)]:
            if isinstance(source.type, MemRefType) and source not in seen:
                yield from _origins(source, seen)
