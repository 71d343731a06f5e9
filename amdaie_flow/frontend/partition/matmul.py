"""Makes a kernel of a marked product, the rearranging of its operands, and its tail."""

from collections.abc import Iterator, Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition.kernel import Kernel, Memref, static_size
from amdaie_flow.frontend.partition.tail import IsKernel, Tail, tails
from amdaie_flow.frontend.reading.extent import ONE, ZERO, loop_sizes, product
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Read
from amdaie_flow.frontend.reading.nest import Loop, loop_nest
from amdaie_flow.frontend.reading.structured import Structured, element_type, ops_in
from amdaie_flow.frontend.reading.trace import view_of
from amdaie_flow.frontend.reading.view import Run, View, contiguous


def matmul_kernel(product_op: ir.Operation, is_kernel: IsKernel) -> Kernel:
    op = Structured.of(product_op)
    assert op is not None
    kernels = (
        kernel
        for left in (view_of, View.whole)
        for right in (view_of, View.whole)
        for kernel in _kernels(op, [left(op.operands[0]), right(op.operands[1])], is_kernel)
    )
    # Operands that lie whole in memory, without a tail, always give one.
    return next(kernels)


def _kernels(op: Structured, operands: Sequence[View], is_kernel: IsKernel) -> Iterator[Kernel]:
    sizes = loop_sizes(op)
    views = [view.over_loops(op.loops_of_operand(i), sizes) for i, view in enumerate(operands)]
    summed = loop_nest([view.select(op.reduction_loops) for view in views])
    if summed is None or any(run.stride == ZERO for loop in summed for run in loop):
        return
    output = op.loops_of_operand(2)
    # An output dimension that no loop indexes has size 1; it takes a loop from past the end.
    padded = [view.over_loops(tuple(range(len(sizes))), [*sizes, ONE]) for view in views]
    order = [len(sizes) if loop is None else loop for loop in output]
    sums = Computed(element_type(op.op.result), tuple(view.select(order) for view in padded))
    for tail in tails(op.op, sums, is_kernel):
        factors = tail.computed[0].views
        kept = loop_nest([*factors, *(read.view for read in tail.reads)])
        if kept is not None and all(
            loop[0].stride != ZERO or loop[1].stride != ZERO for loop in kept
        ):
            yield _kernel(op, tail, kept, summed or [(Run(ONE, ONE),) * 2])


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
        Memref(_stored(element_type(value)), None, (), runs, parallel, shape)
        for value in tail.results
    ]
    sums = Memref(tail.computed[0].type, None, (), runs, parallel, shape)
    return Kernel(
        "matmul",
        _text(op, tail, len(nest), operands, sums, extras, results),
        (*operands, *extras, *results),
        product(sizes),
        tuple(tail.ops),
        tuple(tail.results),
        tuple(factors[0].sizes),
    )


def _stored(type_name: str) -> str:
    return "i8" if type_name == "i1" else type_name


def _text(
    op: Structured,
    tail: Tail,
    loop_count: int,
    operands: Sequence[Memref],
    sums: Memref,
    extras: Sequence[Memref],
    results: Sequence[Memref],
) -> str:
    factors = dict(zip(("%lhs", "%rhs"), operands, strict=True))
    inputs = {f"%operand{place}": memref for place, memref in enumerate(extras)}
    outputs = {f"%result{place}": memref for place, memref in enumerate(results)}
    arguments = (f"{name}: {memref.type}" for name, memref in (factors | inputs | outputs).items())
    dynamic = [loop for loop, size in enumerate(sums.shape) if size is None]
    lines = [f"({', '.join(arguments)}) {{"]
    for loop in dynamic:
        lines.append(f"%c{loop} = arith.constant {loop} : index")
        lines.append(f"%size{loop} = memref.dim %result0, %c{loop} : {results[0].type}")
    zero = "0.0" if sums.element_type == "f32" else "0"
    lines += [
        f"%sums = memref.alloc({', '.join(f'%size{loop}' for loop in dynamic)}) : {sums.type}",
        f"%zero = arith.constant {zero} : {sums.element_type}",
        f"linalg.fill ins(%zero : {sums.element_type}) outs(%sums : {sums.type})",
        *_generic(loop_count, len(sums.loops), factors, {"%sums": sums}, _product_body(op)),
        *_generic(
            len(sums.loops), len(sums.loops), {"%sums": sums} | inputs, outputs, _tail_body(tail)
        ),
        "return",
        "}",
    ]
    return "\n".join(lines)


def _generic(
    loop_count: int,
    parallel_count: int,
    inputs: dict[str, Memref],
    outputs: dict[str, Memref],
    body: Sequence[str],
) -> list[str]:
    """The body names an element of operand number N `%eN`."""

    def dimensions(loops: Sequence[int]) -> str:
        return f"({', '.join(f'd{loop}' for loop in loops)})"

    def listed(memrefs: dict[str, Memref]) -> str:
        return f"{', '.join(memrefs)} : {', '.join(each.type for each in memrefs.values())}"

    memrefs = [*inputs.values(), *outputs.values()]
    domain = dimensions(range(loop_count))
    maps = ", ".join(f"affine_map<{domain} -> {dimensions(each.loops)}>" for each in memrefs)
    iterators = ['"parallel"'] * parallel_count + ['"reduction"'] * (loop_count - parallel_count)
    elements = ", ".join(f"%e{place}: {each.element_type}" for place, each in enumerate(memrefs))
    return [
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{', '.join(iterators)}]}}",
        f"ins({listed(inputs)}) outs({listed(outputs)}) {{",
        f"^bb0({elements}):",
        *body,
        "}",
    ]


def _product_body(op: Structured) -> list[str]:
    names = {argument: f"%e{place}" for place, argument in enumerate(op.body.arguments)}
    lines = []
    for place, scalar in enumerate(ops_in(op.body)[:-1]):
        names[scalar.result] = f"%v{place}"
        operands = [(names[operand], str(operand.type)) for operand in scalar.operands]
        lines.append(_scalar(f"%v{place}", scalar.name, operands, str(scalar.result.type)))
    (total,) = op.yielded
    return [*lines, f"linalg.yield {names[total]} : {total.type}"]


def _tail_body(tail: Tail) -> list[str]:
    lines: list[str] = []
    values: list[tuple[str, str]] = []
    for place, step in enumerate(tail.steps.all):
        name = f"%v{place}"
        if isinstance(step, Computed):
            name = "%e0"
        elif isinstance(step, Read):
            element = f"%e{1 + tail.reads.index(step)}"
            if step.type == "i1":
                lines.append(f"%false{place} = arith.constant 0 : i8")
                lines.append(f"{name} = arith.cmpi ne, {element}, %false{place} : i8")
            else:
                name = element
        elif isinstance(step, Constant):
            lines.append(f"{name} = arith.constant {step.text}")
        elif isinstance(step, Apply):
            operands = [values[operand] for operand in step.operands]
            lines.append(_scalar(name, step.name, operands, step.type, step.predicate))
        values.append((name, step.type))
    yielded = []
    for result, place in enumerate(tail.results.values()):
        name, type_name = values[place]
        if type_name == "i1":
            lines.append(_scalar(name := f"%byte{result}", "arith.extui", [values[place]], "i8"))
        yielded.append((name, _stored(type_name)))
    names, types = zip(*yielded, strict=True)
    return [*lines, f"linalg.yield {', '.join(names)} : {', '.join(types)}"]


def _scalar(
    result: str,
    name: str,
    operands: Sequence[tuple[str, str]],
    type_name: str,
    predicate: int | None = None,
) -> str:
    names, types = (", ".join(each) for each in zip(*operands, strict=True))
    properties = "" if predicate is None else f" <{{predicate = {predicate} : i64}}>"
    return f'{result} = "{name}"({names}){properties} : ({types}) -> {type_name}'
