"""Keeps IREE's updates in place from overwriting what they should not.

IREE 3.14 loses track of a tensor at `hal.tensor.import` and `hal.tensor.export`. It then overwrites
a caller's argument, a kernel's result that is still needed, or an operand that a kernel has yet to
read. It also copies the result of a dispatch that reads no tensor by repeating the dispatch, and
then merges the two again. It does copy any other tensor that has a later use, so such an update
becomes:

    %own = util.optimization_barrier %old       // or a loop shares one copy with the export
    %new = flow.tensor.update %row, %own[...]
    util.optimization_barrier %own              // the later use
"""

from collections import defaultdict
from collections.abc import Iterator

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import is_tensor, nested_ops, ops_in, shape_of

_DISPATCH, _UPDATE = "flow.dispatch", "flow.tensor.update"
_BARRIER = "util.optimization_barrier"
_BORDERS = ("hal.tensor.import", "hal.tensor.export", "util.call", "util.return")
"""Ops past which we do not follow a tensor."""


def argument_writes(module: ir.Operation) -> list[ir.Operation]:
    """A mutable argument of PyTorch's, or an `iree.abi.output`, becomes an alias of an input."""
    return [op for op in nested_ops(module) if op.name == "hal.tensor.alias"]


def drop_argument_writes(module: ir.Operation) -> None:
    """IREE would do them before a kernel has read the old values."""
    for op in argument_writes(module):
        op.result.replace_all_uses_with(op.operands[0])
        op.erase()


def mend_updates(module: ir.Operation) -> None:
    for function in ops_in(module.regions[0].blocks[0]):
        if function.name not in ("util.func", "util.initializer"):
            continue
        for store in [op for op in nested_ops(function) if op.name == "flow.tensor.store"]:
            _replace_by_update(store)
        ops = list(nested_ops(function))
        updates = [(op, place) for op in ops for place in _updated_operands(op)]
        shared = _shared_tensors(function, ops) if updates else set()
        for op, place in updates:
            if (old := op.operands[place]) in shared:
                with building.before(op):
                    op.operands[place] = own = building.make(_BARRIER, old.type, old)
                with ir.InsertionPoint.after(op), op.location:
                    building.make(_BARRIER, old.type, own)


def _replace_by_update(store: ir.Operation) -> None:
    """IREE's store of one element, from `tensor.insert`, overwrites the next ones too."""
    value, target, *sizes_and_indices = store.operands
    shape = shape_of(target)
    with building.before(store):
        one_element = building.tensor_type([1] * len(shape), str(value.type))
        update = building.make(
            _UPDATE,
            target.type,
            target,
            *sizes_and_indices,
            building.make("flow.tensor.splat", one_element, value),
            operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, shape.count(None), len(shape), 1, 0]),
        )
    store.result.replace_all_uses_with(update)
    store.erase()


def _updated_operands(op: ir.Operation) -> list[int]:
    if op.name == _UPDATE:
        return [0]
    if op.name != _DISPATCH or "tied_operands" not in op.attributes:
        return []
    first_argument = op.attributes["operandSegmentSizes"][0]
    places = (each.value for each in op.attributes["tied_operands"])
    return [first_argument + place for place in places if place >= 0]


def _shared_tensors(function: ir.Operation, ops: list[ir.Operation]) -> set[ir.Value]:
    """Finds those that may share memory with one at a border, or with one made from no tensor."""
    groups_of: dict[ir.Value, list[list[ir.Value]]] = defaultdict(list)
    pending = list(filter(is_tensor, function.regions[0].blocks[0].arguments))
    for op in ops:
        if op.name in _BORDERS:
            pending += filter(is_tensor, (*op.operands, *op.results))
        elif op.name == _DISPATCH and not any(map(is_tensor, op.operands)):
            pending += op.results
        elif op.name not in (_DISPATCH, _UPDATE):
            for group in _aliases(op):
                for tensor in group:
                    groups_of[tensor].append(group)
    shared = set()
    while pending:
        shared.add(tensor := pending.pop())
        pending += (other for group in groups_of.pop(tensor, ()) for other in group)
    return shared


def _aliases(op: ir.Operation) -> Iterator[list[ir.Value]]:
    """Groups of the op's tensors that may be one. A loop or a branch keeps their types."""
    values = [*op.operands, *op.results]
    inner = [block for region in op.regions for block in region.blocks]
    if not inner and not len(op.successors):
        if len(op.results):
            yield list(filter(is_tensor, values))
        return
    values += (argument for block in (*inner, *op.successors) for argument in block.arguments)
    values += (operand for block in inner for operand in ops_in(block)[-1].operands)
    tensors = list(filter(is_tensor, values))
    for tensor_type in {tensor.type for tensor in tensors}:
        yield [tensor for tensor in tensors if tensor.type == tensor_type]
