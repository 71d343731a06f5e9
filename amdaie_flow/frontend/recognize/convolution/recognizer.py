"""Gives each convolution and pool to the NPU, or else a reason.

It goes backwards through the module. So the casts that an op needs are in place by the time that
the op before it takes its epilogue, and an op that joins two results goes to the later kernel.
"""

from collections.abc import Iterator

from iree.compiler import ir

from amdaie_flow.frontend.partition import cpu
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import loop_sizes, product
from amdaie_flow.frontend.reading.structured import (
    Structured,
    producer,
    reachable,
    shape_of,
    users,
)
from amdaie_flow.frontend.reading.trace import moved_value
from amdaie_flow.frontend.recognize.convolution.kernel import convolution_kernel
from amdaie_flow.frontend.recognize.convolution.normal_form import (
    MAXIMA,
    normalize_convolution,
    normalize_pool,
)
from amdaie_flow.frontend.recognize.matmul.normal_form import is_matmul
from amdaie_flow.runtime.dispatch import Kind

_FEW_ROWS = 32


def recognize(placement: Placement) -> None:
    ops = [op for op in map(Structured.of, placement.ops()) if op and not cpu.is_noted(op.op)]
    products = [op for op in ops if (total := Sum.of(op.op)) and total.multiplication]
    taken = {op.op for op in products if is_convolution(op)}
    has_convolutions = bool(taken)
    # A classifier is quicker as a convolution than after a change of configuration.
    if has_convolutions and all(op.op in taken or _has_few_rows(op) for op in products):
        taken = {op.op for op in products}
    pools = {op.op for op in ops if _is_pool(op) and (not op.is_projected or _follows_windows(op))}
    for op in reversed([op for op in ops if op.op in taken or op.op in pools]):
        total = Sum.of(op.op) if op.op in taken else None
        try:
            if total:
                convolution = normalize_convolution(total, placement.options)
            else:
                convolution = normalize_pool(op, placement.options, check_size=not has_convolutions)
        except Refusal as refusal:
            if not op.is_projected:
                kind: Kind = "convolution" if total else "other"
                macs = [product(loop_sizes(op))] if total else []
                placement.keep_on_cpu([op.op], kind, str(refusal), macs)
        else:
            placement.launch(convolution_kernel(convolution, placement.options))
            _erase_unused(placement)


def _has_few_rows(matmul: Structured) -> bool:
    """Its rows may also be a dynamic batch of images."""
    if is_matmul(matmul.op) or matmul.input_count != 2 or len(shape_of(matmul.operands[0])) != 2:
        return False
    kept = zip(matmul.loops_of_operand(0), shape_of(matmul.operands[0]), strict=True)
    return all(loop in matmul.reduction_loops or (size or 1) <= _FEW_ROWS for loop, size in kept)


def is_convolution(op: Structured) -> bool:
    total = Sum.of(op.op)
    return bool(total and total.multiplication and not op.is_projected)


def _is_pool(op: Structured) -> bool:
    if len(op.op.results) != 1 or not op.reduction_loops or op.loops[-1] is None:
        return False
    if total := Sum.of(op.op):
        return total.multiplication is None
    join, partial = producer(op.yielded[0]), list(op.body.arguments)[-1]
    return join is not None and join.name in MAXIMA and users(partial) == [join]


def _follows_windows(op: Structured) -> bool:
    """A reduction over a whole image is a pool only if that image lies as the NPU left it."""

    def sources(each: ir.Operation) -> Iterator[ir.Operation]:
        structured = Structured.of(each)
        if moved_value(each) is not None or (structured and structured.is_elementwise):
            yield from filter(None, map(producer, each.operands))

    if len(shape_of(op.operands[0])) - len(op.reduction_loops) != 2:
        return False
    found = map(Structured.of, reachable(filter(None, [producer(op.operands[0])]), sources))
    return any(each and each.reduction_loops and not each.is_projected for each in found)


def _erase_unused(placement: Placement) -> None:
    """The ops that a kernel reads through must go, or an earlier kernel would make their inputs."""
    for op in reversed(placement.ops()):
        is_pure = op.name.startswith(("linalg.", "tensor.")) and len(op.results)
        if is_pure and not any(map(users, op.results)):
            op.erase()
