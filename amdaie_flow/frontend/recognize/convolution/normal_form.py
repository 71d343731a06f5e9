"""Rewrites a convolution or a pool as sums that the cores can make, and elementwise ops after them.

    %y = sum(f(pad(%x)) * g(%w)) + %start

becomes this, where `%sums` is a placeholder that the kernel replaces at once:

    %image, %filter = f(%x), g(%w)      // as bf16, i8, i16 or i32
    %sums = tensor.empty                // in f32 or i32
    %y = cast(%sums - zero_point * sum(%filter)) + %start
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Refusal, check_macs, rounding_refusal
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, loop_sizes, product
from amdaie_flow.frontend.reading.ranges import Range, fits_bf16, range_of
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    integer_width,
    is_tensor,
    ops_in,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import splat_value, view_of
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.convolution.image import Image, image_of
from amdaie_flow.frontend.recognize.convolution.kernel import Convolution
from amdaie_flow.frontend.recognize.convolution.loops import Loops, static
from amdaie_flow.frontend.recognize.matmul import normal_form as matmul
from amdaie_flow.options import Options
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.control import filters

MAXIMA = ("arith.maximumf", "arith.maxsi")

_MAX_PATCHES = 128
_MAX_TAPS = 512
_POOLED_TYPES = ("bf16", "f32", "i8", "i16", "i32")


def normalize_convolution(total: Sum, options: Options) -> Convolution:
    """Raises Refusal, having added only dead ops, if the NPU cannot take it."""
    op, multiplication = total.op, total.multiplication
    assert multiplication is not None
    left, right = sorted(multiplication.operands, key=lambda each: _is_whole(op, each))
    loops = Loops.of(op, _tensor_behind(op, left), place := _tensor_behind(op, right))
    macs = product(loop_sizes(op))
    _check(loops, macs, options)
    with building.before(op.op):
        weights, flags, is_rounded = _values(op, right), [], False
        is_float = multiplication.name == "arith.mulf"
        image = image_of(_values(op, left), loops, may_shift=not is_float)
        if is_float:
            type_name, is_rounded = "bf16", _check_floats(op, image, weights, options)
        else:
            ranges = [_range(image), range_of(weights)]
            matmul.check_integers(total, multiplication, ranges)
            type_name, signs = matmul.integer_operands([image.codes, ranges[1]])
            pairs = zip(("unsigned_image", "unsigned_filter"), signs, strict=True)
            flags = [flag for flag, is_signed in pairs if not is_signed]
        image = _with_whole_rows(image.converted(type_name), loops)
        view = _filter_view(matmul.converted(weights, type_name), op.loops_of_operand(place), loops)
        sums = result = building.empty_like(
            op.operands[-1], "f32" if type_name == "bf16" else "i32"
        )
        if image.zero_point:
            result = _less_zero_point(sums, weights, place, image.zero_point, loops)
        convolution = Convolution.of(loops, sums, image, view, macs, flags)
        matmul.replace_sum(total, result)
    return replace(convolution, function_flags=(matmul.ROUNDED,) * is_rounded)


def normalize_pool(op: Structured, options: Options, *, check_size: bool) -> Convolution:
    """The op's body ends in an addition or one of `MAXIMA`, of its output and a term."""
    join, partial = producer(op.yielded[0]), list(op.body.arguments)[-1]
    assert join is not None
    (term,) = (each for each in join.operands if each != partial)
    loops, is_maximum = Loops.of(op, _tensor_behind(op, term), None), join.name in MAXIMA
    _check(loops, product(loop_sizes(op)) if check_size else None, options)
    result_type = element_type(op.op.result)
    wide = "i32" if integer_width(result_type) else "f32"
    if result_type not in (*_POOLED_TYPES, "f16"):
        raise Refusal(f"the cores do not pool {result_type}; use a type of at most 32 bits")
    with building.before(op.op):
        image = image_of(_values(op, term), loops, may_shift=False)
        if is_maximum and wide == "i32" and _always_sees_image(loops, image):
            image = replace(image, fill=max(image.fill, replace(image, fill=0).codes.low))
        own = element_type(image.root)
        image = image if own in _POOLED_TYPES and _holds(image) else image.converted(wide)
        flags = ["maximum"] * is_maximum
        flags += ["unsigned_image"] * (not image.is_signed and element_type(image.root) != wide)
        sums = building.empty_like(op.operands[-1], wide)
        convolution = Convolution.of(loops, sums, image, None, ZERO, flags)
        if not is_maximum:
            matmul.replace_sum(Sum(op, term), sums)
            return convolution
        result = sums if result_type == wide else building.cast_elements(sums, result_type)
        lowest = Range.of_type(width).low if (width := integer_width(result_type)) else -math.inf
        if splat_value(start := op.operands[-1]) != lowest:
            result = building.elementwise(
                [result, start],
                result_type,
                lambda *pair: building.make(join.name, result_type, *pair),
            )
        op.replace_by([result])
    return convolution


def _check(loops: Loops, work: Extent | None, options: Options) -> None:
    op, patches = loops.op, 1
    if any(scalar.name == "linalg.index" for scalar in ops_in(op.body)):
        raise Refusal("its body uses the loops' indices; compute those values in a separate op")
    for loop in set(range(op.loop_count)) - {loops.batch}:
        loops.size(loop)
    for axis in loops.axes:
        if axis.dimension is not None:
            static(shape_of(op.operands[loops.image])[axis.dimension])
        taps = loops.size(axis.tap)
        walk = filters.Axis(1, min(taps, _MAX_TAPS), axis.stride, axis.dilation)
        patches *= len(walk.groups(filters.LONGEST_HALO)) if taps <= _MAX_TAPS else _MAX_PATCHES + 1
    if patches > _MAX_PATCHES:
        raise Refusal(
            f"each of its windows would reach the cores in more than {_MAX_PATCHES} pieces; "
            "use a smaller window, or several in a row"
        )
    if work is not None:
        check_macs(work, options)


def _check_floats(op: Structured, image: Image, weights: ir.Value, options: Options) -> bool:
    """Tells whether an operand is rounded."""
    matmul.check_floats(op, [image.root, weights], options)
    if not math.isfinite(image.fill):
        raise Refusal("it is padded with a value that is not finite; pad with zeros")
    is_exact = _is_exact(image.fill, "bf16")
    if not is_exact and options.precision != "fast":
        raise rounding_refusal("f32")
    return not (is_exact and fits_bf16(image.root) and fits_bf16(weights))


def _is_exact(number: float, type_name: str) -> bool:
    with np.errstate(over="ignore"):
        return float(DTYPES[type_name].type(number)) == number


def _holds(image: Image) -> bool:
    """Tells whether the image's own type can hold its padding."""
    if width := integer_width(type_name := element_type(image.root)):
        return image.codes.fits(width, signed=image.is_signed)
    return _is_exact(image.fill, type_name)


def _always_sees_image(loops: Loops, image: Image) -> bool:
    """Tells whether each window has some of the image in it, and not only padding."""
    for axis, before, size in zip(loops.axes, image.padding, image.view.sizes[1:], strict=False):
        last = (loops.size(axis.output) - 1) * axis.stride - before
        if axis.dilation > 1 or before >= loops.size(axis.tap) or last >= static(size.static):
            return False
    return True


def _range(image: Image) -> Range:
    return Range(*(bound - image.zero_point for bound in image.codes))


def _is_whole(op: Structured, factor: ir.Value) -> bool:
    return all(op.loops[place] is not None for place in op.operands_behind(factor))


def _tensor_behind(op: Structured, factor: ir.Value) -> int:
    """Numbers the one operand that the factor comes from, besides scalars such as a zero point."""
    match [place for place in op.operands_behind(factor) if shape_of(op.operands[place])]:
        case [place] if place < op.input_count:
            return place
    raise Refusal("it combines several tensors under its windows; do that in a separate op")


def _values(op: Structured, factor: ir.Value) -> ir.Value:
    """Makes a tensor of the factor's values, in the shape of the operand that it comes from."""
    tensor, places = op.operands[_tensor_behind(op, factor)], op.operands_behind(factor)
    if op.operand_behind(factor) is not None and is_tensor(tensor):
        return tensor
    operands = [*(op.operands[at] for at in places), building.empty_like(tensor, str(factor.type))]
    rank = tensor.type.rank
    maps = [building.indexing_map(rank, tuple(range(len(shape_of(each))))) for each in operands]
    return building.generic(
        operands, maps, lambda *elements: building.recompute(op, factor, places, elements[:-1])
    )


def _with_whole_rows(image: Image, loops: Loops) -> Image:
    """With few channels the cores take a row of the window at a time, and cannot pad that."""
    x, channels = loops.axes[1], loops.size(loops.channel)
    taps = loops.size(x.tap)
    if (
        channels >= filters.FEW_CHANNELS
        or loops.size(loops.group) > 1
        or taps == 1
        or x.dilation > 1
    ):
        return image
    return image.padded_along_x((loops.size(x.output) - 1) * x.stride + taps)


def _filter_view(weights: ir.Value, own: Sequence[int | None], loops: Loops) -> View:
    view = view_of(weights)
    view = view if all(len(each) == 1 for each in view.dimensions) else View.whole(weights)
    dimensions = (
        (Run(ONE, ONE),) if loop is None or loop not in own else view.dimensions[own.index(loop)]
        for loop in loops.of_filter
    )
    return replace(view, dimensions=tuple(dimensions))


def _less_zero_point(
    sums: ir.Value, weights: ir.Value, place: int, zero_point: int, loops: Loops
) -> ir.Value:
    op, own = loops.op, loops.op.loops_of_operand(place)
    kept = [
        at for at, loop in enumerate(own) if loop is not None and loop not in op.reduction_loops
    ]
    sizes = [loop_sizes(op)[own[at] or 0] for at in kept]

    def add_term(weight: ir.Value, total: ir.Value) -> ir.Value:
        factors = building.cast(weight, "i32"), building.number(-zero_point, "i32")
        return building.add(total, building.make("arith.muli", "i32", *factors))

    offsets = building.generic(
        [weights, building.filled(building.empty(sizes, "i32"), building.number(0, "i32"))],
        [ir.AffineMap.get_identity(len(own)), building.indexing_map(len(own), tuple(kept))],
        add_term,
        [at for at in range(len(own)) if at not in kept],
    )
    result = op.loops_of_operand(-1)
    whole = ir.AffineMap.get_identity(len(result))
    along = building.indexing_map(len(result), tuple(result.index(own[at]) for at in kept))
    return building.generic(
        [sums, offsets, building.empty_like(sums, "i32")],
        [whole, along, whole],
        lambda total, offset, _: building.add(total, offset),
    )
