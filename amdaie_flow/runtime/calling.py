"""Calls a function as the model itself is called: with its structure of arguments and results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from amdaie_flow import extras
from amdaie_flow.runtime.arguments import is_torch_tensor
from amdaie_flow.runtime.signature import Signature
from amdaie_passes.errors import Error

Run = Callable[[list[Any]], list[Any]]


def call(signature: Signature, run: Run, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """Results are torch tensors if any argument is one, and NumPy arrays otherwise."""
    if signature.structure is None:
        if named:
            raise Error(f"@{signature.name} takes no named arguments, such as {next(iter(named))}")
        results = _run_alike(run, list(arguments))
        return results[0] if len(results) == 1 else tuple(results)
    extras.require("torch", f"the structure of @{signature.name}'s arguments and results")
    from amdaie_flow.pytorch.structure import Structure

    structure = Structure.parse(signature.structure)
    return structure.results(_run_alike(run, structure.arguments(arguments, named)))


def _run_alike(run: Run, arguments: list[Any]) -> list[Any]:
    if not any(map(is_torch_tensor, arguments)):
        return run(arguments)
    from amdaie_flow.pytorch.tensors import to_torch

    return [to_torch(result) for result in run(arguments)]
