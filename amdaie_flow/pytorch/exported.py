"""Compiles what `torch.export` makes. Weights are baked in, and updated buffers are state."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind

from amdaie_flow import compiler, module_cache
from amdaie_flow.frontend.diagnostics import shorten
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.pytorch.decompositions import decompositions
from amdaie_flow.pytorch.graphs import convert_output, respelled
from amdaie_flow.pytorch.idle import warn_if_idle
from amdaie_flow.pytorch.importing import Function, import_functions, write_archive
from amdaie_flow.pytorch.sizes import size_rules
from amdaie_flow.pytorch.structure import Structure
from amdaie_flow.pytorch.tensors import bytes_of
from amdaie_flow.reporting.progress import progress
from amdaie_flow.runtime.program import Program
from amdaie_passes.errors import Error

_SMALL_ELEMENTS = 16


@dataclass(frozen=True)
class Imported:
    source: Source
    weights: Mapping[str, torch.Tensor]
    """The archive that goes with `source` must hold these."""


def program_of(
    model: object,
    example_inputs: Sequence[Any] | Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
) -> ExportedProgram:
    if isinstance(model, str | Path):
        import_module("amdaie_flow.pytorch.custom_op")  # The file may hold that op.
        try:
            return torch.export.load(model)
        except Exception as error:  # A damaged archive fails in many ways.
            raise Error(f"{model}: error: PyTorch cannot load it: {shorten(str(error))}") from error
    if isinstance(model, ExportedProgram):
        if example_inputs is not None or dynamic_shapes is not None:
            raise Error("an ExportedProgram has its inputs' types, so it takes no example inputs")
        return model
    if not isinstance(model, torch.nn.Module):
        raise Error(
            "the model must be the path of a file, an nn.Module or an ExportedProgram, "
            f"not a {type(model).__name__}"
        )
    if example_inputs is None:
        raise Error("an nn.Module needs example_inputs, such as example_inputs=(x,)")
    named = dict(example_inputs) if isinstance(example_inputs, Mapping) else {}
    positional = [example_inputs] if isinstance(example_inputs, torch.Tensor) else example_inputs
    try:
        with torch.no_grad():
            return torch.export.export(
                model, () if named else tuple(positional), named, dynamic_shapes=dynamic_shapes
            )
    except Exception as error:  # The model's own code runs here.
        raise Error(
            f"torch.export cannot export {type(model).__name__}: {shorten(str(error))}\n"
            'torch.compile(model, backend="amdaie") takes models that are not one graph. '
            "A language model exports with use_cache=False, or runs under amdaie-generate."
        ) from error


def build(program: ExportedProgram, options: Options) -> Program:
    def parts() -> Iterator[str | bytes | memoryview]:
        yield from (torch.__version__, module.source.content)
        yield from (bytes_of(weight).data for weight in module.weights.values())

    options.required_target()
    with progress("Compiling the model"):
        module = imported({"main": program}, "model")
        compiled = module_cache.cached(parts(), options, lambda: baked(module, options))
    warn_if_idle(compiled)
    return compiled


def baked(module: Imported, options: Options) -> Program:
    with tempfile.TemporaryDirectory() as folder:
        archive = write_archive(module.weights, Path(folder))
        return compiler.build(module.source, replace(options, parameters=archive))


def imported(programs: Mapping[str, ExportedProgram], name: str) -> Imported:
    """One module with a function for each program. They share the tensors that they shared."""
    tensors: dict[str, torch.Tensor] = {}
    functions = {symbol: _function(program, tensors) for symbol, program in programs.items()}
    state = {each for function in functions.values() for each in function.stores.values()}
    known = {
        key: tensor
        for key, tensor in tensors.items()
        if tensor.numel() <= _SMALL_ELEMENTS
        or tensor.dtype is torch.bool
        or (key in state and not bytes_of(tensor).any())
    }
    weights = {key: tensor for key, tensor in tensors.items() if key not in known}
    return Imported(import_functions(name, functions, known), weights)


def _function(program: ExportedProgram, tensors: dict[str, torch.Tensor]) -> Function:
    """The program's own tensors are added to `tensors`."""
    functional = _functional(program)
    for node in functional.graph.nodes:
        if node.target is torch.ops.higher_order.with_effects:
            raise Error(f"{node.args[1]} has a side effect, which a compiled module cannot have")
    signature, own = functional.graph_signature, program.state_dict | program.constants
    own = functional.constants | own
    inputs = [spec for spec in signature.input_specs if not isinstance(spec.arg, ConstantArgument)]
    names = {
        spec.target: _share(spec.target, own[spec.target], tensors)
        for spec in inputs
        if spec.kind is not InputKind.USER_INPUT
    }
    if signature.user_inputs_to_mutate:
        warnings.warn(f"warning: {compiler.ARGUMENTS_STAY}", stacklevel=1)
    is_kept = [
        not isinstance(spec.arg, ConstantArgument)
        and spec.kind is not OutputKind.USER_INPUT_MUTATION
        for spec in signature.output_specs
    ]
    outputs = [spec for spec, kept in zip(signature.output_specs, is_kept, strict=True) if kept]
    graph = functional.graph_module.graph
    end = graph.output_node()
    end.args = (tuple(each for each, kept in zip(end.args[0], is_kept, strict=True) if kept),)
    for place, spec in enumerate(outputs):
        if spec.target:
            convert_output(graph, place, own[spec.target])
    for spec, node in zip(signature.input_specs, graph.find_nodes(op="placeholder"), strict=True):
        if isinstance(spec.arg, ConstantArgument):
            graph.erase_node(node)
    arguments = [
        node.meta["val"]
        for spec, node in zip(inputs, graph.find_nodes(op="placeholder"), strict=True)
        if spec.kind is InputKind.USER_INPUT
    ]
    return Function(
        respelled(functional.graph_module),
        loads={place: names[spec.target] for place, spec in enumerate(inputs) if spec.target},
        stores={place: names[spec.target] for place, spec in enumerate(outputs) if spec.target},
        interface={
            "structure": Structure.of(program).text(),
            "size_rules": list(map(asdict, size_rules(arguments, program.range_constraints))),
        },
    )


def _functional(program: ExportedProgram) -> ExportedProgram:
    table = decompositions()
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning), torch.no_grad():
            return program.run_decompositions(table)
    except Error:
        raise
    except Exception as error:  # PyTorch traces the graph again, which fails in many ways.
        raise Error(
            f"PyTorch cannot decompose the exported model: {shorten(str(error))}\n"
            "Known causes are updated buffers that share memory, and one tensor that is copied "
            "into two buffers. Give each its own clone()."
        ) from error


def _share(name: str, tensor: torch.Tensor, tensors: dict[str, torch.Tensor]) -> str:
    """Tied weights, and the weights of two programs of one model, are one global."""
    for key, other in tensors.items():
        if other.dtype is tensor.dtype and other.is_set_to(tensor):
            return key
    key = f"{name}.{len(tensors)}"
    tensors[key] = tensor.detach()
    return key
