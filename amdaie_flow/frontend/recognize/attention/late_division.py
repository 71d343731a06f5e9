"""Recognises a softmax whose division comes after the product, as flash attention has it."""

from amdaie_flow.frontend.reading.contraction import Sum, result_view
from amdaie_flow.frontend.reading.formula import Computed, Formula, Read
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import element_type, followers
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View
from amdaie_flow.frontend.recognize.attention import softmax
from amdaie_flow.frontend.recognize.attention.destination import Destination
from amdaie_flow.frontend.recognize.attention.rows import RowReduction, uncast_view


def late_quotient(product: Sum, weights: int) -> Destination | None:
    """Gives the product divided by the sums of its weights, if that is all that becomes of it."""
    if (terms := uncast_view(product.op, weights)) is None:
        return None
    tracer = Tracer(softmax.only_normalizes)
    for tensor in followers(product.op.op.result):
        formula = tracer.trace(tensor)
        if (quotient := softmax.Quotient.of(formula)) is None:
            if len(formula.reads) == 1 and formula.reads[0].view.root == product.op.op.result:
                continue
            return None
        match formula.steps[quotient.terms], RowReduction.of(formula.steps[quotient.row_sum]):
            case Read(view=sums), RowReduction(is_plain_sum=True) as total if (
                quotient.guard is None
            ):
                if sums.root == product.op.op.result and len(total.op.op.results) == 1:
                    found = Destination(tensor, sums)
                    is_undivided = not softmax.Quotient.of(Tracer(lambda _: True).trace(terms.root))
                    if is_undivided and _sums_same_rows(found, product, terms, total):
                        return found
        return None
    return None


def _sums_same_rows(quotient: Destination, product: Sum, terms: View, total: RowReduction) -> bool:
    added = total.operand
    if added is None or (added.root, added.offset) != (terms.root, terms.offset):
        return False
    # In the place of each result of either, the start of its row.
    tracer, rows = Tracer(softmax.only_normalizes), []
    for op, view in ((product.op, terms), (total.op, added)):
        start = Computed(element_type(op.op.result), (result_view(op, view),))
        tracer.known[op.op.result] = Formula((start,))
        rows.append(loop_nest([view.select(op.reduction_loops)]))
    formula = tracer.trace(quotient.tensor)
    nest = None if formula.reads else loop_nest(formula.views)
    return (
        rows[0] == rows[1]
        and nest is not None
        and all(run.stride == loop[0].stride for loop in nest for run in loop)
        and all(view.offset == terms.offset for view in formula.views)
    )
