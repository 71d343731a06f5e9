"""Prints finished functions, and whole programs made of them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from llvmlite import ir

from amdaie_flow.binary.core_program import ENTRY
from amdaie_flow.codegen.llvm.types import Value
from amdaie_passes.target import Target

_DATA_LAYOUT = (
    "e-m:e-p:20:32-i1:8:32-i8:8:32-i16:16:32-i32:32:32-f32:32:32-i64:32-f64:32-a:0:32-n32"
)
_METADATA_PER_ROUTINE = 10_000


@dataclass(frozen=True)
class Routine:
    """A finished function has the same text in every program that holds it."""

    name: str
    definition: str
    declarations: Mapping[str, str]
    """It refers to these globals and functions, by name."""
    stack_bytes: int
    """Its allocas take this much. Peano adds what it saves and spills."""


def program_text(target: Target, routines: Sequence[Routine]) -> str:
    declarations = {name: text for each in routines for name, text in each.declarations.items()}
    for routine in routines:
        declarations.pop(routine.name, None)
    header = f'target datalayout = "{_DATA_LAYOUT}"\ntarget triple = "{target.isa}"\n'
    declared = "".join(f"{text}\n" for text in sorted(declarations.values()))
    return "\n".join([header, declared, *(routine.definition for routine in routines)])


def finish_routine(
    function: ir.Function, effects: Iterable[Value], trip_counts: Mapping[Value, int], number: int
) -> Routine:
    """Print what `effects` and the branches need, and nothing else."""
    live = _reachable([*effects, *(block.terminator for block in function.blocks)])
    parameters = ", ".join(str(parameter) for parameter in function.args)
    linkage = "" if function.name == ENTRY else "internal "
    lines = [f"define {linkage}void {function.get_reference()}({parameters}) nounwind {{"]
    metadata: list[str] = []
    for block in function.blocks:
        lines.append(f"{block.name}:")
        for instruction in block.instructions:
            if id(instruction) not in live:
                continue
            line = _instruction_text(instruction)
            if instruction is block.terminator and instruction in trip_counts:
                loop = number * _METADATA_PER_ROUTINE + len(metadata)
                line += f", !llvm.loop !{loop}"
                metadata += [
                    f"!{loop} = distinct !{{!{loop}, !{loop + 1}}}",
                    f'!{loop + 1} = !{{!"llvm.loop.itercount.range", '
                    f"i32 {trip_counts[instruction]}}}",
                ]
            lines.append(f"  {line}")
    declarations = {
        value.name: _unquoted(" ".join(str(value).split()))
        for value in function.module.global_values
        if id(value) in live
    }
    definition = _unquoted("\n".join([*lines, "}", *metadata, ""]))
    stack_bytes = sum(
        instruction.allocated_type.count
        for instruction in function.entry_basic_block.instructions
        if isinstance(instruction, ir.AllocaInstr) and id(instruction) in live
    )
    return Routine(function.name, definition, declarations, stack_bytes)


def _reachable(roots: list[Value]) -> set[int]:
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
