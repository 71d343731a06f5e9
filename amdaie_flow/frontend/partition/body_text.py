"""The parts of a kernel's text that every kind of kernel has: maps, and ops on scalars."""

from collections.abc import Iterable, Sequence
from itertools import count

from amdaie_flow.frontend.partition.kernel import Memref
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Read, Step

Scalar = tuple[str, str]
"""A name and a type."""


def indexing_maps(loop_count: int, memrefs: Iterable[Memref]) -> str:
    def dimensions(loops: Sequence[int]) -> str:
        return f"({', '.join(f'd{loop}' for loop in loops)})"

    domain = dimensions(range(loop_count))
    maps = (f"affine_map<{domain} -> {dimensions(each.loops)}>" for each in memrefs)
    return f"[{', '.join(maps)}]"


def step_lines(steps: Sequence[Step]) -> tuple[list[str], list[Scalar]]:
    """Also each step's value. What is computed is `%e0`, and the reads go on from `%e1`."""
    lines: list[str] = []
    values: list[Scalar] = []
    reads = count(1)
    for place, step in enumerate(steps):
        name = f"%v{place}"
        if isinstance(step, Computed):
            name = "%e0"
        elif isinstance(step, Read) and step.type == "i1":
            lines.append(f"%false{place} = arith.constant 0 : i8")
            lines.append(f"{name} = arith.cmpi ne, %e{next(reads)}, %false{place} : i8")
        elif isinstance(step, Read):
            name = f"%e{next(reads)}"
        elif isinstance(step, Constant):
            lines.append(f"{name} = arith.constant {step.text}")
        elif isinstance(step, Apply):
            operands = [values[operand] for operand in step.operands]
            lines.append(scalar_line(name, step.name, operands, step.type, step.predicate))
        values.append((name, step.type))
    return lines, values


def scalar_line(
    result: str,
    name: str,
    operands: Sequence[Scalar],
    type_name: str,
    predicate: int | None = None,
) -> str:
    names, types = (", ".join(each) for each in zip(*operands, strict=True))
    properties = "" if predicate is None else f" <{{predicate = {predicate} : i64}}>"
    return f'{result} = "{name}"({names}){properties} : ({types}) -> {type_name}'
