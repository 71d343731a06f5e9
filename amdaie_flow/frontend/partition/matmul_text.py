"""Writes a matmul kernel as a function of stage `dispatch`."""

from collections.abc import Sequence

from amdaie_flow.frontend.partition.kernel import Memref, stored_type
from amdaie_flow.frontend.partition.tail import Tail
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Read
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
        yielded.append((name, stored_type(type_name)))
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
