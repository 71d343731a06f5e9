"""The back end that `torch.compile(model, backend="amdaie")` finds through its entry point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule

from amdaie_flow.options import Options
from amdaie_flow.pytorch.decompositions import decompositions
from amdaie_flow.pytorch.graphs import has_matmuls
from amdaie_flow.pytorch.served import ServedGraph
from amdaie_passes.errors import Error

_COMPILER_OPTIONS = {each.name for each in fields(Options)} - {"parameters", "plan", "runtime"}


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `amdaie_flow.compile`, `device` and `on_result`.

    A `mode` tunes Inductor, and means nothing here.
    """
    given = dict(options or {})
    device, on_result = given.pop("device", "auto"), given.pop("on_result", None)
    if unknown := sorted(given.keys() - _COMPILER_OPTIONS):
        known = ", ".join(sorted({*_COMPILER_OPTIONS, "device", "on_result"}))
        raise Error(f"the amdaie back end has no option {unknown[0]!r}; it has {known}")
    settings = Options(**given)
    settings.required_target()

    def for_inference(graph: GraphModule, _: Sequence[Any]) -> Any:
        if not has_matmuls(graph):
            return make_boxed_func(graph.forward)
        return make_boxed_func(ServedGraph(graph, _weight_places(), settings, device, on_result))

    def for_training(*_: object) -> None:
        raise Error(
            "the amdaie back end is for inference, and this graph needs gradients; "
            "call the model under torch.no_grad() or torch.inference_mode()"
        )

    lower = aot_autograd(
        inference_compiler=for_inference, fw_compiler=for_training, decompositions=decompositions()
    )
    compiled: Callable[..., Any] = lower(module, example_inputs)
    return compiled


def _weight_places() -> list[int]:
    """The inputs that are parameters or buffers, and that the graph leaves as they are."""
    facts = TracingContext.get().fw_metadata
    return [
        place for place in facts.static_input_indices if not facts.input_info[place].mutates_data
    ]
