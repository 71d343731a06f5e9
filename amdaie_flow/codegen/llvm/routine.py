"""Prints finished functions, and whole programs made of them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from llvmlite import ir

from amdaie_flow.binary.core_program import ENTRY, SIZE_COMMENT
from amdaie_flow.codegen.llvm.sizes import START_UP_BYTES, Sizes, sizes_of
from amdaie_flow.codegen.llvm.types import Value
from amdaie_passes.target import Target

_DATA_LAYOUT = (
    "e-m:e-p:20:32-i1:8:32-i8:8:32-i16:16:32-i32:32:32-f32:32:32-i64:32-f64:32-a:0:32-n32"
)


class LoopHints(NamedTuple):
    least_trips: int
    """This promise lets Peano pipeline the loop."""
    keeps_order: bool = False
    """Peano then allocates registers in the written order, and pipelines only after that."""


@dataclass(frozen=True)
class Routine:
    """A finished function has the same text in every program that holds it."""

    name: str
    definition: str
    declarations: Mapping[str, str]
    """It refers to these globals and functions, by name."""
    stack_bytes: int
    """Its allocas take this much. Peano adds what it saves and spills."""
    sizes: Sizes
    """They include the functions of its own loops, which are in `definition` too."""


def program_text(target: Target, routines: Sequence[Routine]) -> str:
    declarations = {name: text for each in routines for name, text in each.declarations.items()}
    for routine in routines:
        declarations.pop(routine.name, None)
    size = START_UP_BYTES + sum(routine.sizes.code for routine in routines)
    header = (
        f'{SIZE_COMMENT}{size}\ntarget datalayout = "{_DATA_LAYOUT}"\n'
        f'target triple = "{target.isa}"\n'
    )
    declared = "".join(f"{text}\n" for text in sorted(declarations.values()))
    return "\n".join([header, declared, *(routine.definition for routine in routines)])


def finish_routine(
    target: Target,
    function: ir.Function,
    effects: Iterable[Value],
    hints: Mapping[Value, LoopHints],
    inner: Sequence[Routine],
    numbers: Iterator[int],
) -> Routine:
    """Print what `effects` and the branches need. `numbers` names the metadata."""
    live = reachable([*effects, *(block.terminator for block in function.blocks)])
    parameters = ", ".join(str(parameter) for parameter in function.args)
    linkage = "" if function.name == ENTRY else "internal "
    lines = [f"define {linkage}void {function.get_reference()}({parameters}) nounwind {{"]
    metadata: list[str] = []
    blocks = [
        [each for each in block.instructions if id(each) in live] for block in function.blocks
    ]
    for block, instructions in zip(function.blocks, blocks, strict=True):
        lines += [f"{block.name}:", *(f"  {_instruction_text(each)}" for each in instructions)]
        if loop := hints.get(block.terminator):
            texts = [f'!"llvm.loop.itercount.range", i32 {loop.least_trips}']
            texts += ['!"llvm.loop.pipeline.disable", i1 true'] * loop.keeps_order
            names = [f"!{next(numbers)}" for _ in range(1 + len(texts))]
            lines[-1] += f", !llvm.loop {names[0]}"
            metadata.append(f"{names[0]} = distinct !{{{', '.join(names)}}}")
            metadata += [f"{n} = !{{{text}}}" for n, text in zip(names[1:], texts, strict=True)]
    declarations = {
        value.name: _unquoted(" ".join(str(value).split()))
        for value in function.module.global_values
        if id(value) in live
    }
    definitions = [_unquoted("\n".join([*lines, "}", *metadata, ""]))]
    for routine in inner:
        declarations |= routine.declarations
        del declarations[routine.name]
        definitions.append(routine.definition)
    stack_bytes = sum(each.allocated_type.count for each in blocks[0] if each.opname == "alloca")
    own = sizes_of(blocks, target.vector_alignment)
    sizes = Sizes(
        own.least_code + sum(routine.sizes.least_code for routine in inner),
        own.code + sum(routine.sizes.code for routine in inner),
        own.frame + max((routine.sizes.frame for routine in inner), default=0),
    )
    return Routine(function.name, "\n".join(definitions), declarations, stack_bytes, sizes)


def reachable(roots: list[Value]) -> set[int]:
    """Return the ids of the values that `roots` need."""
    live = set()
    while roots:
        value = roots.pop()
        if id(value) not in live:
            live.add(id(value))
            roots.extend(_operands(value))
    return live


def _operands(value: Value) -> Iterator[Value]:
    if isinstance(value, ir.PhiInstr):
        yield from (incoming for incoming, _ in value.incomings)
    elif isinstance(value, ir.Instruction):
        yield from value.operands


def _instruction_text(instruction: Value) -> str:
    text = " ".join(str(instruction).split())
    if isinstance(instruction, ir.LoadInstr) and instruction.flags:
        return text.replace("= load", "= load volatile", 1)  # llvmlite prints no flags on loads.
    return text


def _unquoted(text: str) -> str:
    """llvmlite quotes every name."""
    return re.sub(r'([%@])"([A-Za-z_.][\w.]*)"', r"\1\2", text, flags=re.ASCII)
