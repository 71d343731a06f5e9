"""A module for the CPU calls this in place of a kernel."""

import numpy as np

from amdaie_flow.runtime.chain import Call
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.signature import DTYPES
from amdaie_flow.tile.definition import Definition
from amdaie_flow.tile.reference import evaluate


def evaluate_call(dispatch: Dispatch, call: Call) -> None:
    assert dispatch.definition is not None
    _, layouts = dispatch.filled(call.numbers)
    inputs = [
        np.ndarray(layout.sizes, DTYPES[argument.element_type], call.buffer(argument.source))
        for argument, layout in zip(dispatch.arguments, layouts, strict=True)
        if argument.source is not None
    ]
    for result in evaluate(Definition.parse(dispatch.definition), inputs):
        call.next_output(result.nbytes)[:] = result.reshape(-1).view(np.uint8)
