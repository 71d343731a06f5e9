"""The conditions on dynamic sizes under which an exported graph is the model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils._sympy.numbers import int_oo

from amdaie_flow.runtime.signature import SizeRule
from amdaie_passes.errors import Error


def size_rules(arguments: Sequence[Any], ranges: Mapping[Any, Any]) -> Iterator[SizeRule]:
    for place, argument in enumerate(arguments):
        sizes = (
            enumerate(argument.shape) if isinstance(argument, torch.Tensor) else [(None, argument)]
        )
        for axis, size in sizes:
            if isinstance(size, torch.SymInt):
                yield _rule(place, axis, size.node.expr, ranges)


def _rule(place: int, axis: int | None, size: Any, ranges: Mapping[Any, Any]) -> SizeRule:
    offset, term = size.as_coeff_Add()
    multiple, symbol = term.as_coeff_Mul()
    if size.is_Integer:
        return SizeRule(place, axis, str(size), 1, 0, int(size), int(size))
    if not symbol.is_Symbol:
        raise Error(f"a size of argument {place} is {size}, but may depend on one Dim at most")
    bounds = ranges.get(symbol) or ranges[size]
    # As in PyTorch, a lower bound of 2 only says that tracing did not specialise on 0 or 1.
    least = int(bounds.lower) if bounds.lower > 2 else 0
    most = None if bounds.upper is int_oo else int(bounds.upper)
    return SizeRule(place, axis, str(symbol), int(multiple), int(offset), least, most)
