"""Describes the two-dimensional operands of `amdaie.dequantize`, and gives each its memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate
from amdaie_flow.frontend.partition.kernel import Memref
from amdaie_flow.frontend.reading.extent import ZERO, constant
from amdaie_flow.frontend.reading.formula import Formula, Read
from amdaie_flow.frontend.reading.structured import element_type, is_tensor
from amdaie_flow.frontend.reading.view import Run, View, contiguous


@dataclass(frozen=True)
class Table:
    formula: Formula
    rows: int
    columns: int

    @property
    def type(self) -> str:
        return self.formula.steps[-1].type


def strided(type_name: str, root: ir.Value, offset: int, strides: Sequence[int]) -> Read:
    """A table gives the view its sizes."""
    runs = tuple((Run(ZERO, constant(stride)),) for stride in strides)
    return Read(type_name, View(root, runs, (constant(offset),) if offset else ()))


def memref_of(parts: Sequence[Table]) -> Memref:
    """Stacks the parts' rows. The host computes a table only if it is not in memory as it is."""
    first = parts[0]
    shape = sum(each.rows for each in parts), first.columns
    sizes = list(map(constant, shape))
    if len(parts) == 1 and (view := _with_bytes(first).view) is not None:
        # A dimension of size 1 never steps, but the kernel's type needs a stride for it.
        runs = (
            run if size == 1 else run._replace(stride=own.stride)
            for size, run, (own,) in zip(shape, contiguous(sizes), view.dimensions, strict=True)
        )
        return Memref(first.type, view.root, view.offset, tuple(runs), (None, None), shape)
    root, *others = tensors = list(map(_tensor, parts))
    if others:
        stacked = building.tensor_type(shape, first.type)
        root = building.make("tensor.concat", stacked, *tensors, dim=building.integer(0))
    return Memref(first.type, root, (), tuple(contiguous(sizes)), (None, None), shape)


def _tensor(table: Table) -> ir.Value:
    formula, sizes = _with_bytes(table), [constant(table.rows), constant(table.columns)]
    if (view := formula.view) is not None and is_tensor(view.root):
        is_dense = [run.stride for (run,) in view.dimensions] == [sizes[1], constant(1)]
        if is_dense and math.prod(view.root.type.shape) == table.rows * table.columns > 1:
            return building.reshaped(view.root, sizes)
    return evaluate(formula, sizes, (0, 1)).root


def _with_bytes(table: Table) -> Formula:
    """Lets a read of bytes from a tensor of i4 see them as such."""
    steps = list(table.formula.steps)
    for place, step in enumerate(steps):
        if isinstance(step, Read) and step.type != element_type(root := step.view.root):
            as_bytes = building.tensor_type([math.prod(root.type.shape) // 2], "i8")
            root = building.make(
                "flow.tensor.bitcast",
                as_bytes,
                building.flattened(root),
                operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, 0, 0]),
            )
            steps[place] = replace(step, view=replace(step.view, root=root))
    return Formula(tuple(steps))
