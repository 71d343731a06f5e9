"""A core's functions, blocks and instructions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Operand(NamedTuple):
    type: str
    value: str
    """A `%local`, an `@N` that indexes `Definition.globals`, or a constant."""

    @property
    def integer(self) -> int | None:
        return int(self.value) if self.value.lstrip("-").isdigit() else None

    @property
    def is_local(self) -> bool:
        return self.value[0] == "%"


@dataclass(eq=False)
class Instruction:
    result: str
    opcode: str
    operands: tuple[Operand, ...] = ()
    type: str = ""
    """A call, cast or phi gives this, a load or store moves it, an alloca or GEP counts in it."""
    detail: str = ""
    """A callee, a predicate, or the index of a member."""
    labels: tuple[str, ...] = ()
    """Where a terminator goes, or where a phi's operands come from."""
    alignment: int = 1
    offset: int = 0
    strides: tuple[int, ...] = ()
    """A GEP adds `offset`, and each operand after the base times its stride."""
    trips: tuple[int, ...] = ()
    """The least, and perhaps the greatest, trip count that a loop's latch promises."""
    disables_pipeliner: bool = False
    """A loop's latch carries `llvm.loop.pipeline.disable`."""


@dataclass(eq=False)
class Function:
    name: str
    result_type: str
    parameters: tuple[Operand, ...]
    blocks: Mapping[str, list[Instruction]]
    """The keys are labels, and the first is the entry's."""
    noalias: frozenset[str]
    """These parameters promise that nothing else reaches their memory."""

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block

    @cached_property
    def definitions(self) -> Mapping[str, Instruction]:
        return {each.result: each for each in self.instructions() if each.result}

    @cached_property
    def predecessors(self) -> Mapping[str, list[str]]:
        """One for each edge."""
        sources: dict[str, list[str]] = {label: [] for label in self.blocks}
        for label in self.blocks:
            for successor in self.successors(label):
                sources[successor].append(label)
        return sources

    @cached_property
    def call_types(self) -> Mapping[str, set[tuple[str, ...]]]:
        """By callee, the types of the result and the operands that it is called with."""
        types: dict[str, set[tuple[str, ...]]] = {}
        for call in self.instructions():
            if call.opcode == "call":
                operands = (operand.type for operand in call.operands)
                types.setdefault(call.detail, set()).add((call.type, *operands))
        return types

    def successors(self, label: str) -> tuple[str, ...]:
        return self.blocks[label][-1].labels

    def base_and_offset(self, pointer: str) -> tuple[str, int]:
        offset = 0
        while (step := self.definitions.get(pointer)) and step.opcode == "getelementptr":
            if step.strides:
                break
            pointer, offset = step.operands[0].value, offset + step.offset
        return pointer, offset


class Definition(NamedTuple):
    """A function apart from its program: equal texts mean equal code."""

    text: str
    globals: tuple[str, ...]
    """The buffers, constants and functions that `@0`, `@1` and so on stand for."""


class Variable(NamedTuple):
    """A global that the program itself defines."""

    initializer: str
    """The text includes its type."""
    size: int
    alignment: int


class Program(NamedTuple):
    triple: str
    functions: Mapping[str, Definition]
    variables: Mapping[str, Variable]
