"""Makes a kernel of a marked product, the rearranging of its operands, and its tail."""

from collections.abc import Iterator, Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition.kernel import Kernel, Memref, static_size, stored_type
from amdaie_flow.frontend.partition.matmul_text import matmul_text
from amdaie_flow.frontend.partition.tail import IsKernel, Tail, tails
from amdaie_flow.frontend.reading.contraction import result_view
from amdaie_flow.frontend.reading.extent import ONE, ZERO, loop_sizes, product
from amdaie_flow.frontend.reading.formula import Computed
from amdaie_flow.frontend.reading.nest import Loop, loop_nest
from amdaie_flow.frontend.reading.structured import Structured, element_type
from amdaie_flow.frontend.reading.trace import view_of
from amdaie_flow.frontend.reading.view import Run, View, contiguous
from amdaie_flow.options import Options


def matmul_kernel(product_op: ir.Operation, is_kernel: IsKernel, options: Options) -> Kernel:
    op = Structured.of(product_op)
    assert op is not None
    kernels = (
        kernel
        for left in (view_of, View.whole)
        for right in (view_of, View.whole)
        for kernel in _kernels(
            op, [left(op.operands[0]), right(op.operands[1])], is_kernel, options
        )
    )
    # Operands that lie whole in memory, without a tail, always give one.
    return next(kernels)


def _kernels(
    op: Structured, operands: Sequence[View], is_kernel: IsKernel, options: Options
) -> Iterator[Kernel]:
    sizes = loop_sizes(op)
    views = [view.over_loops(op.loops_of_operand(i), sizes) for i, view in enumerate(operands)]
    summed = loop_nest([view.select(op.reduction_loops) for view in views])
    if summed is None or any(run.stride == ZERO for loop in summed for run in loop):
        return
    sums = Computed(element_type(op.op.result), tuple(result_view(op, view) for view in views))
    for tail in tails(op.op, sums, is_kernel, options):
        factors = tail.computed[0].views
        kept = loop_nest([*factors, *(read.view for read in tail.reads)])
        if kept is not None and all(map(_moves_a_factor, kept)):
            yield _kernel(op, tail, kept, summed or [(Run(ONE, ONE),) * 2])


def _moves_a_factor(loop: Loop) -> bool:
    return any(run.stride != ZERO for run in loop[:2])


def _kernel(op: Structured, tail: Tail, kept: list[Loop], summed: list[Loop]) -> Kernel:
    nest = kept + summed
    sizes = [next(run.size for run in loop if run.stride != ZERO) for loop in nest]
    factors = tail.computed[0].views
    operands = [
        Memref.walked_by(
            nest, [loop[i] for loop in nest], element_type(op.operands[i]), view.root, view.offset
        )
        for i, view in enumerate(factors)
    ]
    extras = [
        Memref.walked_by(
            nest, [loop[i] for loop in kept], read.type, read.view.root, read.view.offset
        )
        for i, read in enumerate(tail.reads, start=2)
    ]
    parallel = tuple(range(len(kept)))
    runs, shape = tuple(contiguous(sizes[: len(kept)])), tuple(map(static_size, kept))
    results = [
        Memref(stored_type(element_type(value)), None, (), runs, parallel, shape)
        for value in tail.results
    ]
    sums = Memref(tail.computed[0].type, None, (), runs, parallel, shape)
    return Kernel(
        "matmul",
        matmul_text(op, tail, len(nest), operands, sums, extras, results),
        (*operands, *extras, *results),
        product(sizes),
        tuple(tail.ops),
        tuple(tail.results),
        tuple(factors[0].sizes),
    )
