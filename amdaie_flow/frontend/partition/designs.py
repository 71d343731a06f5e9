"""Makes a host module for a design that comes without one.

Each kernel gets a function, which takes the arguments that the kernel reads and returns those that
it writes. A written argument of dynamic size is taken too, since nothing else tells its size.
"""

from collections.abc import Mapping, Sequence

from iree.compiler import ir

from amdaie_flow.frontend.messages import DesignArgument
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import Calls, export, imported
from amdaie_flow.frontend.reading.extent import Extent, constant, sizes_of
from amdaie_flow.frontend.reading.view import contiguous
from amdaie_flow.runtime.dispatch import Argument, Dispatch
from amdaie_flow.runtime.signature import Signature


def call_kernels(
    module: ir.Operation, calls: Calls, kernels: Mapping[str, Sequence[DesignArgument]]
) -> list[Signature]:
    """The function for an only kernel is `main`; otherwise each has its kernel's name."""
    for dialect in ("arith", "hal", "tensor", "util"):
        module.context.get_dialect_descriptor(dialect)  # Loads it; no parser or pass has yet.
    signatures = []
    for kernel, arguments in kernels.items():
        signature = Signature(
            "main" if len(kernels) == 1 else kernel,
            tuple(each.type for each in arguments if _is_taken(each)),
            tuple(each.type for each in arguments if each.is_written),
        )
        inputs, outputs = (
            [building.tensor_type(each.shape, each.element_type) for each in side]
            for side in (signature.inputs, signature.outputs)
        )
        attributes = {
            "sym_name": ir.StringAttr.get(signature.name),
            "function_type": ir.TypeAttr.get(ir.FunctionType.get(inputs, outputs)),
        }
        with ir.InsertionPoint(module.regions[0].blocks[0]):
            function = ir.Operation.create("util.func", attributes=attributes, regions=1)
        body = function.regions[0].blocks.append(*inputs)
        with ir.InsertionPoint(body):
            results = _call(calls, kernel, arguments, list(body.arguments))
            ir.Operation.create("util.return", operands=results)
        signatures.append(signature)
    return signatures


def _is_taken(argument: DesignArgument) -> bool:
    return argument.is_read or None in argument.type.shape


def _call(
    calls: Calls, kernel: str, arguments: Sequence[DesignArgument], inputs: list[ir.Value]
) -> list[ir.Value]:
    sources = iter(range(len(inputs)))
    rows, written = [], []
    numbers: list[list[Extent]] = []
    for argument in arguments:
        kind, source = argument.type, next(sources) if _is_taken(argument) else None
        static = [constant(size) for size in kind.shape if size is not None]
        sizes = static if source is None else sizes_of(inputs[source])
        strides = [run.stride for run in contiguous(sizes)]
        numbers += ([extent] for extent in (*sizes, *strides))
        rows.append(
            Argument(
                kind.element_type,
                source,
                # One that the kernel never touches still needs a buffer.
                is_result=argument.is_written or source is None,
                offset=0,
                sizes=kind.shape,
                strides=tuple(stride.static for stride in strides),
                loops=(None,) * len(sizes),
            )
        )
        if argument.is_written:
            written.append((sum(row.is_result for row in rows) - 1, kind, sizes))
    row = Dispatch(kernel, "other", "npu", None, kernel, 0, tuple(rows))
    buffers = calls.call(row, [export(each) for each in inputs], numbers)
    return [
        imported(
            buffers,
            place,
            building.tensor_type(kind.shape, kind.element_type),
            building.dynamic_sizes(kind.shape, sizes),
        )
        for place, kind, sizes in written
    ]
