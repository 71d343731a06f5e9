"""Runs a host module's chains one dispatch at a time, in dense arrays of the host."""

from collections import namedtuple

import numpy as np

from amdaie_flow.runtime.kernels import check_operands, result_sizes
from amdaie_flow.runtime.signature import DTYPES

Operand = namedtuple("Operand", "base offset sizes strides")


class PlainRunner:
    def __init__(self, host, dispatches):
        self.host, self.dispatches = host, dispatches
        self.states = [host.read_weight(value).copy() for value in host.linkage.states]

    def call(self, signature, inputs, on_dispatch):
        """`on_dispatch` gets each dispatch, its MACs and its operands, and fills the results in."""
        self.on_dispatch = on_dispatch
        return self.host.call(signature, inputs, self)

    def note(self, ordinal, numbers):
        self.on_dispatch(self.dispatches[ordinal], self.dispatches[ordinal].filled(numbers)[0], ())

    def launch(self, ordinal, call):
        chain = self.host.linkage.chains[ordinal]
        tensors = [self._source(source, call) for source in chain.sources]
        for step in chain.steps:
            numbers = [call.numbers[place] for place in step.numbers]
            sources = [tensors[number] for number in step.sources]
            tensors += self._run(self.dispatches[step.dispatch], numbers, sources)
        for number in chain.outputs:
            call.next_output(len(tensors[number]))[:] = tensors[number]
        for state, number in chain.stores:
            self.states[state] = tensors[number].copy()

    def _source(self, source, call):
        if source.buffer is not None:
            return call.buffer(source.buffer)
        if source.state is not None:
            return self.states[source.state]
        return self.host.read_weight(self.host.linkage.constants[source.constant])

    def _run(self, dispatch, numbers, sources):
        macs, layouts = dispatch.filled(numbers)
        results = [np.zeros(size, np.uint8) for size in result_sizes(dispatch, layouts)]
        views = list(zip(dispatch.arguments, dispatch.results, strict=True))
        for argument, result in views:
            if result is not None and argument.source is not None:
                results[result] = sources[argument.source].copy()
        bases = [sources[each.source] if at is None else results[at] for each, at in views]
        check_operands(dispatch, layouts, list(map(len, bases)))
        operands = [
            Operand(
                base.view(DTYPES[each.element_type]), layout.offset, layout.sizes, layout.strides
            )
            for each, base, layout in zip(dispatch.arguments, bases, layouts, strict=True)
        ]
        self.on_dispatch(dispatch, macs, operands)
        return results
