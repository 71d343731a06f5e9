"""A definition is a traced kernel: a function of the `tl` dialect, which travels as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StringAttr, TensorType

from amdaie_flow.tile.dtypes import DTYPES, DType
from amdaie_passes import text
from amdaie_passes.building import type_of
from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error

_T = TypeVar("_T")

ATTRIBUTE = "amdaie.kernel"
"""On an external function, this holds the lines of a definition."""


@dataclass(frozen=True)
class Definition:
    function: func.FuncOp

    @staticmethod
    @lru_cache(64)
    def parse(source: str) -> "Definition":
        ops = list(text.parse(source, ATTRIBUTE).ops)
        if len(ops) == 1 and isinstance(ops[0], func.FuncOp) and ops[0].body.blocks:
            body = list(ops[0].body.ops)[:-1]
            if [type(op) for op in body] == [tl.KernelOp] and tuple(body[0].operands) == ops[
                0
            ].args:
                return Definition(ops[0])
        raise Error(f"{ATTRIBUTE} must be one function, which gives its arguments to a tl.kernel")

    @property
    def name(self) -> str:
        return self.function.sym_name.data

    @property
    def kernel(self) -> tl.KernelOp:
        op = self.function.body.block.first_op
        assert isinstance(op, tl.KernelOp)
        return op

    @cached_property
    def text(self) -> str:
        return text.to_text(self.function)

    @property
    def inputs(self) -> list[MemRefType]:
        return list(map(type_of, self.kernel.inputs))

    @property
    def outputs(self) -> list[MemRefType]:
        return list(map(type_of, self.kernel.outputs))

    def sizes(self, shapes: Sequence[Sequence[int]]) -> dict[int, int]:
        """Gives each dimension's size, for inputs of these shapes."""
        pairs = self.kernel.dimensions.items()
        static = {
            number: size
            for memory, numbers in pairs
            for number, size in zip(numbers, type_of(memory).get_shape(), strict=True)
            if size != DYNAMIC_INDEX
        }
        given = {
            number: size
            for (_, numbers), shape in zip(pairs, shapes, strict=False)
            for number, size in zip(numbers, shape, strict=True)
        }
        return given | static

    def results(self, shapes: Sequence[Sequence[int]]) -> list[tuple[list[int], DType]]:
        sizes, dimensions = self.sizes(shapes), self.kernel.dimensions
        return [
            ([sizes[number] for number in dimensions[each]], DTYPES[type_of(each).element_type])
            for each in self.kernel.outputs
        ]

    def matmul_sizes(self, sizes: Mapping[int, _T]) -> Iterator[list[_T | int]]:
        """Each matmul makes as many multiply-accumulates as the product of its list."""
        kernel = self.kernel
        for op in (each for each in kernel.walk() if isinstance(each, tl.MatmulOp)):
            axes = *tl.shape_of(op.result), tl.shape_of(op.lhs)[-1]
            loops = kernel.loops
            yield [x if isinstance(x, int) else kernel.size(loops[x].size, sizes) for x in axes]

    def planned_for(self, shapes: Sequence[Sequence[int]]) -> "Definition":
        """The kernel still takes any sizes, and is fastest near these."""
        copy, sizes = Definition(self.function.clone()), self.sizes(shapes)
        copy.kernel.set_numbers("usual_sizes", [sizes[number] for number in sorted(sizes)])
        return copy

    def module(self) -> str:
        """Gives MLIR that declares the kernel as an external function, and calls it from `main`."""
        inputs, outputs = (
            [str(TensorType(each.element_type, each.shape)) for each in side]
            for side in (self.inputs, self.outputs)
        )
        arguments = [f"%arg{number}" for number in range(len(inputs))]
        results = ", ".join(f"%result{number}" for number in range(len(outputs)))
        typed = ", ".join(map("{}: {}".format, arguments, inputs))
        takes, gives, symbol = ", ".join(inputs), ", ".join(outputs), f"@kernel.{self.name}"
        lines = ",\n".join(f"  {StringAttr(line)}" for line in self.text.splitlines())
        return (
            f"func.func private {symbol}({takes}) -> ({gives}) attributes {{{ATTRIBUTE} = [\n"
            f"{lines}]}}\n\n"
            f"func.func @main({typed}) -> ({gives}) {{\n"
            f"  {results} = call {symbol}({', '.join(arguments)}) : ({takes}) -> ({gives})\n"
            f"  return {results} : {gives}\n"
            "}\n"
        )
