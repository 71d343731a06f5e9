"""The dynamic sizes that a function's ops take to be equal. Nothing in IREE checks that."""

import math
from dataclasses import replace

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import (
    DIVISIONS,
    EXTREMES,
    Extent,
    computed_by,
    constant,
    extent_of,
)
from amdaie_flow.frontend.reading.structured import Structured, nested_ops, ops_in
from amdaie_flow.frontend.reading.trace import view_of
from amdaie_flow.frontend.signatures import entry_block
from amdaie_flow.runtime.signature import Signature

_ROUNDABOUT = (*DIVISIONS, *EXTREMES, "arith.select")
_MISMATCH = (
    "the arguments' sizes give an op operands that do not match; "
    "is an argument longer than the model allows?"
)


def simplify_sizes(module: ir.Operation) -> None:
    """Importers work each layer's sizes out from the last one's, using those twice.

    Following that back from a late layer would take exponential time. In order, no step is long.
    """
    for op in list(nested_ops(module)):
        if op.name in _ROUNDABOUT and (extent := computed_by(op)) is not None:
            with building.before(op):
                size = building.index_cast(building.index(extent), str(op.result.type))
            op.result.replace_all_uses_with(size)


def constrain_sizes(signature: Signature, module: ir.Operation) -> Signature:
    """The function checks its sizes as it goes. The signature gets those of its arguments."""
    entry = entry_block(signature, module)
    if entry is None or not signature.is_dynamic:
        return signature
    queries = {
        extent_of(op.result): op
        for op in ops_in(entry)
        if op.name == "hal.buffer_view.dim" and op.operands[0] in list(entry.arguments)
    }
    shapes = [list(each.shape) for each in signature.inputs]
    equal_sizes = []
    for group in _assert_equal_extents(entry):
        members = [op for extent, op in queries.items() if extent in group]
        places = sorted(
            {(op.operands[0].arg_number, op.attributes["index"].value) for op in members}
        )
        if static := [extent.static for extent in group if extent.static is not None]:
            for argument, dimension in places:
                shapes[argument][dimension] = min(static)
        elif len(places) > 1:
            equal_sizes.append(tuple(places))
        # With one value for all, a reshape made for one argument is seen to fit the others.
        for op in members[1:]:
            op.result.replace_all_uses_with(members[0].result)
    pairs = zip(signature.inputs, shapes, strict=True)
    inputs = tuple(replace(each, shape=tuple(shape)) for each, shape in pairs)
    return replace(signature, inputs=inputs, equal_sizes=tuple(sorted(equal_sizes)))


def _assert_equal_extents(entry: ir.Block) -> list[set[Extent]]:
    """Returns the groups of those that must be equal."""
    groups: list[set[Extent]] = []
    for op in filter(None, map(Structured.of, ops_in(entry))):
        for loop in range(op.loop_count):
            bounds = op.bounds(loop)
            extents = _in_lowest_terms({view_of(tensor).sizes[axis] for tensor, axis in bounds})
            if len(extents) < 2 or any(group >= extents for group in groups):
                continue
            with building.before(op.op):
                _assert_equal([building.dimension_size(*bound) for bound in bounds])
            joined = extents.union(*(other for other in groups if other & extents))
            groups = [*(other for other in groups if not other & joined), joined]
    return groups


def _in_lowest_terms(extents: set[Extent]) -> set[Extent]:
    """Batches are equal if they are after each was merged with as many heads."""
    factor = constant(math.gcd(*(extent.coefficient.numerator for extent in extents)) or 1)
    return {extent / factor for extent in extents}


def _assert_equal(sizes: list[ir.Value]) -> None:
    for size in sizes[1:]:
        building.require(building.compare("eq", sizes[0], size), _MISMATCH)
