"""A kernel of the tile language is the custom op `amdaie::kernel`, which holds its definition.

Our back end compiles the op with the model around it. Anywhere else, its NumPy reference runs.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from amdaie_flow.pytorch.tensors import to_numpy, to_torch
from amdaie_flow.tile.definition import Definition
from amdaie_flow.tile.kernels import Kernel
from amdaie_flow.tile.reference import evaluate
from amdaie_flow.tile.tracing import ArrayType
from amdaie_passes.building import type_of


@torch.library.custom_op("amdaie::kernel", mutates_args=(), device_types="cpu")  # type: ignore[untyped-decorator]
def _op(inputs: list[torch.Tensor], definition: str) -> list[torch.Tensor]:
    return list(map(to_torch, evaluate(Definition.parse(definition), list(map(to_numpy, inputs)))))


@_op.register_fake  # type: ignore[untyped-decorator]
def _(inputs: list[torch.Tensor], definition: str) -> list[torch.Tensor]:
    results = Definition.parse(definition).results([each.shape for each in inputs])
    return [
        inputs[0].new_empty(shape, dtype=getattr(torch, dtype.name)) for shape, dtype in results
    ]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def call(key: int, arguments: Sequence[Any], control: Mapping[str, Any]) -> list[torch.Tensor]:
    """Dynamo takes this whole, so it never looks into the kernel's own Python."""
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    definition = Kernel.with_key(key).definition(list(map(_described, arguments)), dict(control))
    sizes: dict[int, Any] = {}
    # What the trace took for granted must hold for every size that this graph serves.
    for tensor, (memory, numbers) in zip(
        tensors, definition.kernel.dimensions.items(), strict=False
    ):
        for size, static, number in zip(
            tensor.shape, type_of(memory).get_shape(), numbers, strict=True
        ):
            torch._check(size == sizes.setdefault(number, size if static < 0 else static))
    planned = definition.planned_for([list(map(_hint, each.shape)) for each in tensors])
    results: list[torch.Tensor] = _op(tensors, planned.text)
    return results


def _described(argument: Any) -> object:
    if isinstance(argument, torch.Tensor):
        name = str(argument.dtype).removeprefix("torch.")
        return ArrayType(tuple(map(_hint, argument.shape)), np.dtype(name))
    if isinstance(argument, torch.SymInt | torch.SymFloat):
        return int(argument) if isinstance(argument, torch.SymInt) else float(argument)
    return argument


def _hint(size: Any) -> int:
    return size if isinstance(size, int) else int(size.node.hint)
