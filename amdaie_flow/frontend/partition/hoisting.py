"""Makes a value available earlier in its block."""

from functools import cmp_to_key

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import inputs_of, producer, reachable


def hoisted(tensor: ir.Value) -> ir.Value:
    """Moves the ops that make it up to the insertion point, if they come later."""
    anchor = ir.InsertionPoint.current.ref_operation.operation

    def is_later(op: ir.Operation | None) -> bool:
        return op is not None and op.block == anchor.block and anchor.is_before_in_block(op)

    def sources(op: ir.Operation) -> list[ir.Operation]:
        return [each for each in map(producer, inputs_of(op)) if each and is_later(each)]

    later = reachable([each for each in [producer(tensor)] if each and is_later(each)], sources)

    def order(first: ir.Operation, second: ir.Operation) -> int:
        return -1 if first.is_before_in_block(second) else 1

    for op in sorted(later, key=cmp_to_key(order)):
        op.move_before(anchor)
    return tensor
