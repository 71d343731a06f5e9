"""Makes a kernel of a matmul in normal form, the rearranging of its operands, and its epilogue."""

from collections.abc import Iterator, Sequence
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Result, static_size, stored_type
from amdaie_flow.frontend.reading.contraction import result_view
from amdaie_flow.frontend.reading.extent import ONE, ZERO, loop_sizes, product
from amdaie_flow.frontend.reading.formula import Apply, Computed, Read, Steps
from amdaie_flow.frontend.reading.nest import Loop, loop_nest
from amdaie_flow.frontend.reading.structured import Structured, element_type
from amdaie_flow.frontend.reading.trace import view_of
from amdaie_flow.frontend.reading.view import Run, View, contiguous
from amdaie_flow.frontend.recognize.epilogue import Epilogue, epilogues
from amdaie_flow.frontend.recognize.matmul.normal_form import ROUNDED, is_matmul
from amdaie_flow.options import Options


def matmul_kernel(matmul: ir.Operation, options: Options) -> Kernel:
    # Operands that lie whole in memory, without an epilogue, always give one.
    return next(matmul_kernels(matmul, options))


def matmul_kernels(
    matmul: ir.Operation, options: Options, *, orders_rhs: bool = False
) -> Iterator[Kernel]:
    """Gives the best first. `orders_rhs` puts its summed dimensions last, wherever they lie."""
    op = Structured.of(matmul)
    assert op is not None
    for lhs in (view_of, View.whole):
        for rhs in (view_of, View.whole):
            yield from _kernels(op, [lhs(op.operands[0]), rhs(op.operands[1])], options, orders_rhs)


def _kernels(
    op: Structured, operands: Sequence[View], options: Options, orders_rhs: bool
) -> Iterator[Kernel]:
    sizes = loop_sizes(op)
    views = [view.over_loops(op.loops_of_operand(i), sizes) for i, view in enumerate(operands)]
    summed = loop_nest([view.select(op.reduction_loops) for view in views])
    if summed is None or any(run.stride == ZERO for loop in summed for run in loop):
        return
    accumulator = Computed(element_type(op.op.result), tuple(result_view(op, x) for x in views))
    for epilogue in map(_with_wide_bias, epilogues(op.op, accumulator, is_matmul, options)):
        kept = loop_nest([*epilogue.computed[0].views, *(read.view for read in epilogue.reads)])
        if kept is not None and all(map(_moves_an_operand, kept)):
            yield _kernel(op, epilogue, kept, summed or [(Run(ONE, ONE),) * 2], orders_rhs)


def _with_wide_bias(epilogue: Epilogue) -> Epilogue:
    """The cores add a bias before they round, however it is spelled. So all can share that code."""
    old = epilogue.steps.all
    match list(epilogue.results.items()):
        case [(value, 3)] if old[3] == Apply("bf16", "arith.addf", (1, 2)):
            if old[1] == Apply("bf16", "arith.truncf", (0,)) and isinstance(old[2], Read):
                steps = Steps()
                sums, bias = steps.add(old[0]), steps.add(old[2])
                wide = steps.add(Apply("f32", "arith.extf", (bias,)))
                total = steps.add(Apply("f32", "arith.addf", (sums, wide)))
                rounded = steps.add(Apply("bf16", "arith.truncf", (total,)))
                return Epilogue(epilogue.ops, {value: rounded}, steps)
    return epilogue


def _moves_an_operand(loop: Loop) -> bool:
    return any(run.stride != ZERO for run in loop[:2])


def _kernel(
    op: Structured, epilogue: Epilogue, kept: list[Loop], summed: list[Loop], orders_rhs: bool
) -> Kernel:
    nest = kept + summed
    sizes = [next(run.size for run in loop if run.stride != ZERO) for loop in nest]
    (computed,) = epilogue.computed
    arguments = {
        name: Memref.walked_by(
            nest, [loop[i] for loop in nest], element_type(op.operands[i]), view.root, view.offset
        )
        for i, (name, view) in enumerate(zip(("lhs", "rhs"), computed.views, strict=True))
    }
    if orders_rhs:
        arguments["rhs"] = arguments["rhs"].in_order_of_loops()
    for place, read in enumerate(epilogue.reads):
        arguments[f"operand{place}"] = Memref.walked_by(
            nest, [loop[2 + place] for loop in kept], read.type, read.view.root, read.view.offset
        )
    runs, shape = tuple(contiguous(sizes[: len(kept)])), tuple(map(static_size, kept))
    whole = partial(Memref, root=None, offset=(), runs=runs, loops=tuple(range(len(kept))))
    for place, value in enumerate(epilogue.results):
        type_name = stored_type(element_type(value))
        arguments[f"result{place}"] = whole(type_name, shape=shape, result=place)
    memrefs, accumulator = list(arguments.values()), whole(computed.type, shape=shape)
    return Kernel(
        "matmul",
        arguments,
        partial(_build, op, epilogue, len(nest), memrefs, accumulator),
        product(sizes),
        tuple(epilogue.ops),
        tuple(Result(value, tuple(computed.views[0].sizes)) for value in epilogue.results),
        flags=(ROUNDED,) if ROUNDED in op.op.attributes else (),
    )


def _build(
    op: Structured,
    epilogue: Epilogue,
    loop_count: int,
    memrefs: Sequence[Memref],
    accumulator: Memref,
    *arguments: ir.Value,
) -> None:
    count, rank = len(epilogue.results), len(accumulator.loops)
    inputs, results = arguments[2:-count], arguments[-count:]
    buffer = functions.accumulator(accumulator, like=results[0])
    building.fill(buffer, building.number(0, accumulator.element_type))
    building.structured(
        arguments[:2],
        [buffer],
        functions.indexing_maps(loop_count, [*memrefs[:2], accumulator]),
        lambda *elements: [building.recompute(op, op.yielded[0], range(3), elements)],
        range(rank, loop_count),
    )

    def finish(total: ir.Value, *elements: ir.Value) -> list[ir.Value]:
        values = functions.scalars(epilogue.steps.all, total, elements)
        return [functions.stored(values[place]) for place in epilogue.results.values()]

    maps = functions.indexing_maps(rank, [accumulator, *memrefs[2:]])
    building.structured([buffer, *inputs], results, maps, finish)
