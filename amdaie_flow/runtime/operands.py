"""Turns the buffers and numbers of one call from the host module into a kernel's operands."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.launch import Operand
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.errors import Error


class Buffers(Protocol):
    """The memory of one call, as flat arrays."""

    def source(self, place: int, dtype: np.dtype[Any]) -> NDArray[Any]: ...

    def next_result(self, count: int, dtype: np.dtype[Any]) -> NDArray[Any]: ...


def operands_of(
    dispatch: Dispatch, numbers: Iterable[int], buffers: Buffers
) -> tuple[int, list[Operand]]:
    """The MAC count too."""
    macs, layouts = dispatch.filled(numbers)
    operands = []
    for argument, layout in zip(dispatch.arguments, layouts, strict=True):
        dtype = DTYPES[argument.element_type]
        base = None if argument.source is None else buffers.source(argument.source, dtype)
        if base is None or argument.is_result:
            result = buffers.next_result(math.prod(layout.sizes), dtype)
            result[:] = 0 if base is None else base[: result.size]
            base = result
        operands.append(Operand(base, layout.offset, layout.sizes, layout.strides))
    _check(dispatch, operands)
    return macs, operands


def _check(dispatch: Dispatch, operands: Sequence[Operand]) -> None:
    """Sizes and offsets may come from the data, so no compile-time check can replace this one."""
    bounds: dict[int, int] = {}
    for place, (argument, operand) in enumerate(zip(dispatch.arguments, operands, strict=True)):
        for loop, size in zip(argument.loops, operand.sizes, strict=True):
            if loop is not None and bounds.setdefault(loop, size) != size:
                raise Error(
                    f"{dispatch.name}: operand {place} has a size of {size}, "
                    f"where an earlier operand has {bounds[loop]}"
                )
        spans = [
            (size - 1) * step for size, step in zip(operand.sizes, operand.strides, strict=True)
        ]
        first = operand.offset + sum(min(span, 0) for span in spans)
        last = operand.offset + sum(max(span, 0) for span in spans)
        is_inside = first >= 0 and last < operand.base.size and min(operand.sizes, default=1) > 0
        if not is_inside and 0 not in operand.sizes:
            raise Error(
                f"{dispatch.name}: operand {place} is a slice that reaches from element {first} "
                f"to {last} of a tensor of {operand.base.size}"
            )
