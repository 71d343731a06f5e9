"""A core gathers the operands of its epilogue, and then sends the results out strip by strip."""

from collections.abc import Iterator

from xdsl.ir import SSAValue

from amdaie_passes.control.filters import PIXEL_BYTES, ROW_LANES, Word
from amdaie_passes.kernels.convolution.header import Header, is_below
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.kernels.convolution.taps import cut_window
from amdaie_passes.kernels.convolution.wiring import header_offsets, own_chunks, result_objects
from amdaie_passes.kernels.matmul.emit import result_object
from amdaie_passes.kernels.matmul.wiring import strip_width
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import strips


def take_operand(
    header: Header,
    convolution: Convolution,
    plan: ConvolutionPlan,
    patch: SSAValue,
    tiles: SSAValue,
    chunk: SSAValue,
) -> None:
    """Keep a patch, if it has this core's channels of an operand that varies with the pixel."""
    core, before = header.core, 0
    for operand in convolution.tile_operands:
        own, channels = own_chunks(operand, plan), PIXEL_BYTES // operand.element_bytes
        width = strip_width(convolution, operand)
        piece = strips("tile", operand.type.element_type, plan.m, channels, width)
        number = Polynomial.of(chunk) - before * plan.rows - header[Word.PLACE] * own
        with core.when(is_below(core, number, own)):
            whole = [*map(core.index, (0, 0, *plan.patch, PIXEL_BYTES, 0))]
            tile = core.view(tiles, piece.type, (number + before) * piece.bytes)
            cut_window(core, patch, tile, plan, whole)
        before += own


def finish(
    header: Header,
    convolution: Convolution,
    plan: ConvolutionPlan,
    sums: SSAValue,
    tiles: SSAValue,
    leaving: SSAValue,
    number: SSAValue,
) -> None:
    """Fill one object of the results, which leave one after another."""
    core, before = header.core, 0
    inputs = [sums, *_operands(header, convolution, plan, tiles)]
    for position, result in enumerate(convolution.results):
        count, own = result_objects(convolution, plan, result), Polynomial.of(number) - before
        with core.when(is_below(core, own, count) if len(convolution.results) > 1 else None):
            result_object(core, convolution, plan, position, inputs, own, leaving)
        before += count


def _operands(
    header: Header, convolution: Convolution, plan: ConvolutionPlan, tiles: SSAValue
) -> Iterator[SSAValue]:
    core, rows, used = header.core, iter(header_offsets(convolution, plan)), 0
    for operand in convolution.epilogue_operands:
        element, width = operand.type.element_type, strip_width(convolution, operand)
        if operand in convolution.tile_operands:
            tile = strips("tile", element, plan.m, plan.n, width)
            yield core.view(tiles, tile.type, used)
            used += tile.bytes
        else:
            row = strips("row", element, ROW_LANES // width, plan.n, width)
            yield core.view(header.memory, row.type, next(rows))
