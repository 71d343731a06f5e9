"""Writes a matmul kernel as a function of stage `dispatch`."""

from collections.abc import Sequence

from amdaie_flow.frontend.partition.body_text import indexing_maps, scalar_line, step_lines
from amdaie_flow.frontend.partition.kernel import Memref, stored_type
from amdaie_flow.frontend.partition.products import ROUNDED
from amdaie_flow.frontend.partition.tail import Tail
from amdaie_flow.frontend.reading.structured import Structured, ops_in


def matmul_text(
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
    attributes = f" attributes {{{ROUNDED}}}" if ROUNDED in op.op.attributes else ""
    lines = [f"({', '.join(arguments)}){attributes} {{"]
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

    def listed(memrefs: dict[str, Memref]) -> str:
        return f"{', '.join(memrefs)} : {', '.join(each.type for each in memrefs.values())}"

    memrefs = [*inputs.values(), *outputs.values()]
    maps = indexing_maps(loop_count, memrefs)
    iterators = ['"parallel"'] * parallel_count + ['"reduction"'] * (loop_count - parallel_count)
    elements = ", ".join(f"%e{place}: {each.element_type}" for place, each in enumerate(memrefs))
    return [
        f"linalg.generic {{indexing_maps = {maps}, iterator_types = [{', '.join(iterators)}]}}",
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
        lines.append(scalar_line(f"%v{place}", scalar.name, operands, str(scalar.result.type)))
    (total,) = op.yielded
    return [*lines, f"linalg.yield {names[total]} : {total.type}"]


def _tail_body(tail: Tail) -> list[str]:
    lines, values = step_lines(tail.steps.all)
    yielded = []
    for result, place in enumerate(tail.results.values()):
        name, type_name = values[place]
        if type_name == "i1":
            name = f"%byte{result}"
            lines.append(scalar_line(name, "arith.extui", [values[place]], "i8"))
        yielded.append((name, stored_type(type_name)))
    names, types = zip(*yielded, strict=True)
    return [*lines, f"linalg.yield {', '.join(names)} : {', '.join(types)}"]
