"""Makes a kernel of a recognised attention, or says why there is none."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate
from amdaie_flow.frontend.partition.kernel import (
    Kernel,
    Memref,
    Refusal,
    Result,
    check_macs,
    rounding_refusal,
)
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, constant, product, sizes_of
from amdaie_flow.frontend.reading.folding import fold
from amdaie_flow.frontend.reading.formula import Formula, Read
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.ranges import fits_bf16
from amdaie_flow.frontend.reading.structured import element_type, users
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.attention.band import split_band
from amdaie_flow.frontend.recognize.attention.destination import Destination, destinations
from amdaie_flow.frontend.recognize.attention.function import build_attention
from amdaie_flow.frontend.recognize.attention.known_masks import with_known_masks
from amdaie_flow.frontend.recognize.attention.limit import split_limit
from amdaie_flow.frontend.recognize.attention.loops import Loops
from amdaie_flow.frontend.recognize.attention.recognition import Attention
from amdaie_flow.frontend.recognize.attention.scores import score_mod_of, widest_type
from amdaie_flow.frontend.recognize.epilogue import steps_refusal
from amdaie_flow.options import Options

_MAX_WIDTH = 512


def attention_kernel(attention: Attention, options: Options) -> Kernel:
    """Raises Refusal, having changed nothing."""
    destination, loops = _layout(attention)
    if not attention.subtracts_row_max:
        raise Refusal(
            "its softmax does not subtract each row's maximum, so it may overflow or underflow "
            "where the fused one would not; use the framework's softmax"
        )
    _check_types(attention, element_type(destination.tensor), options)
    _check_privacy(attention)
    macs = _macs(loops)
    check_macs(macs, options)
    limit, band, scores = None, None, fold(with_known_masks(loops.scores))
    if len(loops.keys) == 1:
        band, scores = split_band(scores, attention.scale, loops.sizes, loops.rows, loops.keys[0])
        if band is None:
            limit, band, scores = split_limit(scores, attention.scale, loops)
    score_mod = score_mod_of(scores)
    if reason := steps_refusal(score_mod.body.steps, options, is_score_mod=True):
        raise Refusal(f"the NPU cannot change its scores that way: {reason}")
    if band is not None:
        band = replace(band, query_loop=loops.groups.index([band.query_loop]))

    with building.before(destination.tensor.owner):
        arguments = dict(zip(("query", "key", "value"), _operands(loops), strict=True))
        if score_mod.mask is not None:
            arguments["mask"] = _mask(loops, score_mod.mask)
        if limit is not None:
            count, key_loop = limit.build(), loops.groups.index(loops.keys)
            arguments = {name: _shortened(x, key_loop, count) for name, x in arguments.items()}
            macs = macs / limit.keys * count
        # Over no keys the weighted sum is zero, though the kernel calls such a row empty.
        is_nan = not attention.zero_if_empty and not attention.divides_late
        result = _stand_in(destination.tensor, loops.size(loops.keys) if is_nan else ONE)
    written = _memref(loops, loops.result, loops.indexing[-1], element_type(result))
    arguments["result"] = replace(written, root=None, result=0)
    body = partial(
        build_attention,
        memrefs=list(arguments.values()),
        loop_count=len(loops.groups),
        scale=attention.scale * score_mod.scale,
        band=band,
        score_mod=score_mod.body,
        nan_if_empty=not attention.zero_if_empty,
    )
    results = (Result(result, tuple(sizes_of(result))),)
    return Kernel("attention", arguments, body, macs, (result.owner.operation,), results)


def _layout(attention: Attention) -> tuple[Destination, Loops]:
    for destination in reversed(list(destinations(attention.output))):
        placement = destination.placement()
        if placement is not None and (loops := Loops.of(attention, placement)) is not None:
            return destination, loops
    raise Refusal(
        "its operands are reshaped in ways that no one loop nest walks; "
        "give the queries, keys, values and mask the same batch and head dimensions"
    )


def _check_types(attention: Attention, result_type: str, options: Options) -> None:
    if "f64" in (widest_type(attention.scores), element_type(attention.second.op.op.result)):
        raise Refusal("it sums in f64; the NPU sums in f32, so use that")
    if options.precision == "fast":
        return
    for view in (attention.query, attention.key, attention.value):
        if not fits_bf16(view.root):
            raise rounding_refusal(element_type(view.root))
    # Weights in bf16 cost a bf16 result no more than its own rounding does.
    if "bf16" not in (attention.weight_type, result_type):
        raise rounding_refusal(attention.weight_type)


def _check_privacy(attention: Attention) -> None:
    """The scores never leave the cores, so nothing else can have them."""
    last = attention.output.tensor.owner.operation
    pending, seen = [attention.first.op.op], {last}
    while pending:
        for user in {user for result in pending.pop().results for user in users(result)} - seen:
            if user.name == "tensor.dim":
                continue
            is_pure = user.name.startswith(("linalg.", "tensor."))
            if not is_pure or user.block != last.block or last.is_before_in_block(user):
                raise Refusal(
                    "its scores or weights are used elsewhere too, so it is not fused; "
                    "do not return them (need_weights=False, output_attentions=False)"
                )
            seen.add(user)
            pending.append(user)


def _macs(loops: Loops) -> Extent:
    widths = [loops.size(each).static for each in (loops.key_widths, loops.value_widths)]
    if None in widths:
        raise Refusal("the width of its heads is dynamic, so it is not fused; export it as static")
    if (widest := max(filter(None, widths))) > _MAX_WIDTH:
        raise Refusal(f"its heads are {widest} wide, so it is not fused; the limit is {_MAX_WIDTH}")
    pairs = loops.size([*loops.batches, *loops.rows, *loops.keys])
    return pairs * constant(sum(filter(None, widths)))


def _operands(loops: Loops) -> list[Memref]:
    memrefs = []
    for view, indexed in zip((loops.query, loops.key, loops.value), loops.indexing, strict=False):
        view = _placed(loops, Formula((Read(element_type(view.root), view),)), indexed)
        if element_type(view.root) != "bf16":
            view = replace(view, root=building.cast_elements(view.root, "bf16"))
        memrefs.append(_memref(loops, view, indexed, "bf16"))
    return memrefs


def _mask(loops: Loops, mask: Formula) -> Memref:
    indexed = [
        loop
        for loop, group in enumerate(loops.groups)
        if any(moves_along(view, group) for view in mask.views)
    ]
    return _memref(loops, _placed(loops, mask, indexed), indexed, mask.steps[-1].type)


def _placed(loops: Loops, formula: Formula, indexed: Sequence[int]) -> View:
    """Puts the formula's values in memory, with one stride for each of the `indexed` loops."""
    groups = [loops.groups[loop] for loop in indexed]
    if (view := formula.view) is not None and all(
        len(runs) == 1 and (runs[0].stride != ZERO or runs[0].size == ONE)
        for runs in view.collapse(groups).dimensions
    ):
        return view
    return evaluate(formula, loops.sizes, [loop for group in groups for loop in group])


def _memref(loops: Loops, view: View, indexed: Sequence[int], type_name: str) -> Memref:
    runs = [
        None if loop not in indexed else Run(ONE, ONE) if run.size == ONE else run
        for loop, (run, *_) in enumerate(view.collapse(loops.groups).dimensions)
    ]
    nest = [(Run(loops.size(group), ZERO),) for group in loops.groups]
    return Memref.walked_by(nest, runs, type_name, view.root, view.offset)


def _shortened(memref: Memref, loop: int, size: Extent) -> Memref:
    if loop not in memref.loops:
        return memref
    runs, shape, axis = list(memref.runs), list(memref.shape), memref.loops.index(loop)
    runs[axis], shape[axis] = Run(size, runs[axis].stride), None
    return replace(memref, runs=tuple(runs), shape=tuple(shape))


def _stand_in(tensor: ir.Value, keys: Extent) -> ir.Value:
    """Makes a value for the kernel's result to replace, which all users of `tensor` then take.

    They get zeros in its place if there are no `keys`.
    """
    type_name = element_type(tensor)
    result = value = building.empty_like(tensor, "bf16" if type_name == "bf16" else "f32")
    symbols = {symbol for symbol, _ in product(sizes_of(tensor)).powers}
    if any(symbol not in symbols for symbol, _ in keys.powers):
        is_empty = building.compare("eq", building.index(keys), building.number(0))
        zeros = partial(building.zeros_like, tensor, element_type(result))
        value = building.either(is_empty, zeros, result)
    is_f16 = type_name != element_type(result)
    tensor.replace_all_uses_with(building.cast_elements(value, type_name) if is_f16 else value)
    return result
