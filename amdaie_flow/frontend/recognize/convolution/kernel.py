"""Makes a kernel of a convolution or a pool, and of the epilogue that follows its sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Result, stored_type
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, sizes_of
from amdaie_flow.frontend.reading.formula import Computed
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import element_type
from amdaie_flow.frontend.reading.view import Run, View, contiguous
from amdaie_flow.frontend.recognize.convolution.epilogue import simplified
from amdaie_flow.frontend.recognize.convolution.image import Image
from amdaie_flow.frontend.recognize.convolution.loops import Loops
from amdaie_flow.frontend.recognize.epilogue import Epilogue, epilogues
from amdaie_flow.options import Options

_RESULT, _IMAGE, _FILTER = (0, 1, 2, 3, 4), (0, 5, 6, 3, 7), (3, 4, 8, 9, 7)
"""These are the loops of each operand of `amdaie.convolution`."""
_MAX_OPERANDS = 8
_MAX_PIXEL_OPERANDS = 2
"""A core holds a whole tile of each operand that varies with the pixel."""


@dataclass(frozen=True)
class Convolution:
    """This is a convolution or a pool whose operands have the types that the cores take."""

    image: Image
    filters: View | None
    """Its dimensions are the groups, the filters, y, x and the channels."""
    sums: ir.Value
    """This is a placeholder, which the epilogue's ops use."""
    dimensions: Sequence[int | None]
    """The sums have the batch, y, x, the groups and the filters at these dimensions."""
    attributes: Mapping[str, ir.Attribute]
    macs: Extent
    function_flags: tuple[str, ...] = ()

    @staticmethod
    def of(
        loops: Loops,
        sums: ir.Value,
        image: Image,
        filters: View | None,
        macs: Extent,
        flags: Sequence[str],
    ) -> "Convolution":
        lists = {
            "window": [loops.size(axis.tap) for axis in loops.axes],
            "strides": [axis.stride for axis in loops.axes],
            "dilations": [axis.dilation for axis in loops.axes],
            "padding": image.padding,
        }
        attributes = {
            **{name: ir.DenseI64ArrayAttr.get(list(numbers)) for name, numbers in lists.items()},
            **dict.fromkeys(flags, ir.UnitAttr.get()),
            "fill": building.literal(image.fill, element_type(image.root)),
        }
        own = loops.op.loops_of_operand(-1)
        dimensions = [None if loop is None else own.index(loop) for loop in loops.of_result]
        return Convolution(image, filters, sums, dimensions, attributes, macs)


def convolution_kernel(convolution: Convolution, options: Options) -> Kernel:
    sums = convolution.sums

    def counter(dimension: int | None) -> View:
        """Gives a view that counts along one dimension, wherever the epilogue moves that."""
        runs = (
            Run(size, ONE if at == dimension else ZERO) for at, size in enumerate(sizes_of(sums))
        )
        return View(sums, tuple((run,) for run in runs))

    computed = Computed(element_type(sums), tuple(map(counter, convolution.dimensions)))
    found = epilogues(sums.owner.operation, computed, lambda _: False, options, _MAX_OPERANDS)
    # The sums alone always give a kernel.
    return next(filter(None, (_kernel(convolution, simplified(each)) for each in found)))


def _kernel(convolution: Convolution, epilogue: Epilogue) -> Kernel | None:
    (computed,), reads = epilogue.computed, epilogue.reads
    nest = loop_nest([*computed.views, *(read.view for read in reads)])
    if nest is None:
        return None
    roles = [[role for role in _RESULT if loop[role].stride != ZERO] for loop in nest]
    order = [role for each in roles for role in each]
    if any(len(each) != 1 for each in roles) or len(set(order)) < len(order):
        return None
    walked = dict(zip(order, nest, strict=True))
    stored = dict(zip(order, contiguous([walked[role][role].size for role in order]), strict=True))
    result_runs = [stored.get(role, Run(ONE, ONE)) for role in _RESULT]

    image, filters = convolution.image, convolution.filters
    arguments = {"image": _memref(image.view, _IMAGE)}
    arguments |= {"filter": _memref(filters, _FILTER)} if filters else {}
    for place, read in enumerate(reads, len(_RESULT)):
        runs = [walked[role][place] if role in walked else None for role in _RESULT]
        sizes = [(run,) for run in result_runs]
        operand = Memref.walked_by(sizes, runs, read.type, read.view.root, read.view.offset)
        arguments[f"operand{place - len(_RESULT)}"] = operand
    if not _can_hold([each for name, each in arguments.items() if "operand" in name], image):
        return None
    shape = tuple(run.size.static for run in result_runs)
    whole = partial(Memref, root=None, offset=(), loops=_RESULT, shape=shape)
    for place, value in enumerate(epilogue.results):
        type_name = stored_type(element_type(value))
        arguments[f"result{place}"] = whole(type_name, runs=tuple(result_runs), result=place)
    sums = whole(computed.type, runs=tuple(contiguous([run.size for run in result_runs])))
    return Kernel(
        "convolution",
        arguments,
        partial(_build, convolution, epilogue, [*arguments.values()], sums),
        convolution.macs,
        tuple(epilogue.ops),
        tuple(Result(value, tuple(computed.views[0].sizes)) for value in epilogue.results),
        flags=convolution.function_flags,
    )


def _memref(view: View, loops: tuple[int, ...]) -> Memref:
    runs = tuple(Run(ONE, ONE) if run.size == ONE else run for (run,) in view.dimensions)
    shape = tuple(run.size.static for run in runs)
    return Memref(element_type(view.root), view.root, view.offset, runs, loops, shape)


def _can_hold(operands: Sequence[Memref], image: Image) -> bool:
    """Operands for each pixel come in strips as many bytes wide as the image's."""
    types = [each.element_type for each in operands if set(each.loops) & set(_RESULT[:3])]
    is_too_wide = element_type(image.root) == "f32" and "i8" in types
    return len(types) <= _MAX_PIXEL_OPERANDS and not is_too_wide


def _build(
    convolution: Convolution,
    epilogue: Epilogue,
    memrefs: Sequence[Memref],
    sums: Memref,
    *arguments: ir.Value,
) -> None:
    first, count = 1 + (convolution.filters is not None), len(epilogue.results)
    buffer = functions.accumulator(sums, like=arguments[-1])
    ir.Operation.create(
        "amdaie.convolution", [], [*arguments[:first], buffer], convolution.attributes
    )

    def finish(total: ir.Value, *elements: ir.Value) -> list[ir.Value]:
        values = functions.scalars(epilogue.steps.all, total, elements)
        return [functions.stored(values[place]) for place in epilogue.results.values()]

    maps = functions.indexing_maps(len(_RESULT), [sums, *memrefs[first:]])
    building.structured([buffer, *arguments[first:-count]], arguments[-count:], maps, finish)
