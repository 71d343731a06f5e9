"""How a model's nested arguments and results map to the flat ones of its compiled function."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree

from amdaie_passes.errors import Error

_Leaves = Sequence[Sequence[Any]]
"""Each leaf is empty if the function passes it, and else holds the constant that it always is."""


@dataclass(frozen=True)
class Structure:
    input_tree: pytree.TreeSpec
    output_tree: pytree.TreeSpec
    inputs: _Leaves
    outputs: _Leaves

    @staticmethod
    def of(program: ExportedProgram) -> "Structure":
        def leaves(specs: Sequence[Any], kind: InputKind | OutputKind) -> _Leaves:
            own = (spec.arg for spec in specs if spec.kind is kind)
            return [[each.value] if isinstance(each, ConstantArgument) else [] for each in own]

        signature, trees = program.graph_signature, program.call_spec
        return Structure(
            trees.in_spec,
            trees.out_spec,
            leaves(signature.input_specs, InputKind.USER_INPUT),
            leaves(signature.output_specs, OutputKind.USER_OUTPUT),
        )

    @staticmethod
    @lru_cache(maxsize=64)
    def parse(text: str) -> "Structure":
        *trees, inputs, outputs = json.loads(text)
        try:
            input_tree, output_tree = map(pytree.treespec_loads, trees)
        except NotImplementedError as error:
            raise Error(f"import the model's own classes before calling it: {error}") from None
        return Structure(input_tree, output_tree, inputs, outputs)

    def text(self) -> str | None:
        """None for plain arguments and one result or a tuple of them, which need no torch."""
        count = len(self.outputs)
        plain_inputs = pytree.tree_structure(((0,) * len(self.inputs), {}))
        plain_outputs = pytree.tree_structure(0 if count == 1 else (0,) * count)
        is_plain = (self.input_tree, self.output_tree) == (plain_inputs, plain_outputs)
        if is_plain and not any([*self.inputs, *self.outputs]):
            return None
        trees = map(_dumps, (self.input_tree, self.output_tree))
        return json.dumps([*trees, self.inputs, self.outputs])

    def arguments(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        try:
            leaves = self.input_tree.flatten_up_to((tuple(positional), dict(named)))
        except ValueError as error:
            raise Error(f"the arguments are not shaped like the example inputs: {error}") from None
        for leaf, constant in zip(leaves, self.inputs, strict=True):
            if constant and not (type(leaf) is type(constant[0]) and leaf == constant[0]):
                raise Error(
                    f"the export fixed an argument at {constant[0]!r}, so it cannot be {leaf!r}; "
                    "pass it as a tensor, or compile again"
                )
        return [leaf for leaf, constant in zip(leaves, self.inputs, strict=True) if not constant]

    def results(self, values: Sequence[Any]) -> Any:
        computed = iter(values)
        leaves = [constant[0] if constant else next(computed) for constant in self.outputs]
        return pytree.tree_unflatten(leaves, self.output_tree)


def _dumps(tree: pytree.TreeSpec) -> str:
    try:
        return str(pytree.treespec_dumps(tree))
    except NotImplementedError as error:
        raise Error(f"the model's arguments or results cannot be stored: {error}") from None
