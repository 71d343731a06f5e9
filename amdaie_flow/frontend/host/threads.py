"""Decides whether the CPU's part of a module is worth waking threads for."""

from collections.abc import Sequence
from math import prod

from iree.compiler import ir

from amdaie_flow.frontend.host.globals import LOAD
from amdaie_flow.frontend.host.launches import origin
from amdaie_flow.frontend.reading.structured import is_tensor, nested_ops, ops_in, producer
from amdaie_flow.runtime.dispatch import Dispatch

_LITTLE_WORK = 1 << 22
"""One thread gets through this many elements in the time that a few hand-overs take."""


def wants_threads(module: ir.Operation, dispatches: Sequence[Dispatch]) -> bool:
    """Only the MAC count tells how much of a weight is read: a look-up takes a few rows."""
    work = [each.static_macs for each in dispatches if each.placement == "cpu"]
    functions = (op for op in ops_in(module.regions[0].blocks[0]) if op.name == "util.func")
    for op in (op for function in functions for op in nested_ops(function)):
        if op.name == "flow.dispatch":
            tensors = filter(is_tensor, (*filter(_is_computed, op.operands), *op.results))
            types = (tensor.type for tensor in tensors)
            work += (prod(each.shape) if each.has_static_shape else None for each in types)
    return None in work or sum(filter(None, work)) > _LITTLE_WORK


def _is_computed(value: ir.Value) -> bool:
    op = producer(origin(value))
    return op is None or op.name != LOAD or "is_immutable" not in op.attributes
