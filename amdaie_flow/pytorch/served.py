"""Runs one graph of `torch.compile`, whose weights come with each call.

The graph is compiled without its weights, which an archive serves. So a changed weight costs a load
and no compile, and layers that share a graph share a module.
"""

import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Node

from amdaie_flow import compiler, module_cache
from amdaie_flow.options import Options
from amdaie_flow.pytorch.fingerprints import fingerprint
from amdaie_flow.pytorch.graphs import read_sizes_from_tensors, respelled
from amdaie_flow.pytorch.idle import warn_if_idle
from amdaie_flow.pytorch.importing import Function, import_functions, write_archive
from amdaie_flow.pytorch.tensors import to_torch
from amdaie_flow.reporting.progress import progress
from amdaie_flow.runtime.program import Program, Result, vmfb_of


class ServedGraph:
    def __init__(
        self,
        module: GraphModule,
        weight_places: Sequence[int],
        options: Options,
        device: str,
        on_result: Callable[[Result], object] | None,
    ) -> None:
        self._device, self._on_result = device, on_result
        inputs, end = module.graph.find_nodes(op="placeholder"), module.graph.output_node()
        self._weights = {
            place: f"weight{place}" for place in weight_places if _fits_an_archive(inputs[place])
        }
        self._outputs = [
            each.meta["val"] if isinstance(each, Node) else _Constant(each) for each in end.args[0]
        ]
        end.args = (tuple(each for each in end.args[0] if isinstance(each, Node)),)
        read_sizes_from_tensors(module)
        with progress("Compiling a graph"):
            source = import_functions(
                "graph", {"main": Function(respelled(module), self._weights)}, {}
            )
            program = module_cache.cached(
                [source.content], options, lambda: compiler.build(source, options)
            )
        warn_if_idle(program)
        self._vmfb = vmfb_of(program)
        self._instances: dict[tuple[int, ...], tuple[list[int], Program]] = {}

    def __call__(self, *inputs: Any) -> list[Any]:
        program = self._instance([inputs[place] for place in self._weights])
        arguments = [each for place, each in enumerate(inputs) if place not in self._weights]
        result = program.run("main", arguments, device=self._device)
        if self._on_result is not None:
            self._on_result(result)
        computed = map(to_torch, result.outputs)
        return [
            each.value if isinstance(each, _Constant) else _as_traced(next(computed), each)
            for each in self._outputs
        ]

    def _instance(self, weights: Sequence[torch.Tensor]) -> Program:
        """Each model that runs this graph has a loaded module, for as long as its weights live."""
        owner, contents = tuple(map(id, weights)), list(map(fingerprint, weights))
        if owner not in self._instances:
            for weight in weights:
                weakref.finalize(weight, self._instances.pop, owner, None)
        elif self._instances[owner][0] == contents:
            return self._instances[owner][1]
        folder = tempfile.TemporaryDirectory(prefix="amdaie-")
        named = dict(zip(self._weights.values(), weights, strict=True))
        program = Program(self._vmfb, write_archive(named, Path(folder.name)))
        weakref.finalize(program, folder.cleanup)
        self._instances[owner] = contents, program
        return program


@dataclass(frozen=True)
class _Constant:
    value: object


def _fits_an_archive(node: Node) -> bool:
    value = node.meta["val"]
    is_static = isinstance(value, torch.Tensor) and all(type(size) is int for size in value.shape)
    return is_static and value.dtype is not torch.bool and value.numel() > 0


def _as_traced(result: torch.Tensor, traced: Any) -> Any:
    """The code after the graph may rely on the strides that tracing gave, as `view` does."""
    if not isinstance(traced, torch.Tensor):
        return result.item()
    order = sorted(range(traced.ndim), key=lambda axis: -_hint(traced.stride(axis)))
    back = [order.index(axis) for axis in range(traced.ndim)]
    return result.permute(order).contiguous().permute(back)


def _hint(stride: int | torch.SymInt) -> int:
    return stride if isinstance(stride, int) else int(stride.node.hint or 0)
