"""Writes an attention kernel as a function of stage `dispatch`."""

from collections.abc import Sequence

from amdaie_flow.frontend.partition.attention.band import Band
from amdaie_flow.frontend.partition.body_text import indexing_maps, step_lines
from amdaie_flow.frontend.partition.kernel import Memref
from amdaie_flow.frontend.reading.folding import constant_of
from amdaie_flow.frontend.reading.formula import Formula


def attention_text(
    arguments: Sequence[Memref],
    loop_count: int,
    scale: float,
    band: Band | None,
    change: Formula,
    *,
    nan_if_empty: bool,
) -> str:
    """`arguments` are the query, the key, the value, perhaps a mask, and the result."""
    *operands, result = arguments
    masks = operands[3:]
    names = ["%query", "%key", "%value", *["%mask"] * len(masks), "%result"]
    declared = (f"{name}: {memref.type}" for name, memref in zip(names, arguments, strict=True))
    properties = [
        f"indexing_maps = {indexing_maps(loop_count, arguments)}",
        f"scale = {constant_of(scale, 'f32').text}",
        *(_bounds(band) if band else []),
        *["nan_if_empty"] * nan_if_empty,
    ]
    lines = [
        f"({', '.join(declared)}) {{",
        f"amdaie.attention {{{', '.join(properties)}}}",
        f"ins({', '.join(names[:3])} : {', '.join(each.type for each in operands[:3])})",
        *(f"mask(%mask : {mask.type})" for mask in masks),
        f"outs(%result : {result.type})",
    ]
    if len(change.steps) > 1:
        body, values = step_lines(change.steps)
        elements = ["%e0: f32", *(f"%e1: {mask.element_type}" for mask in masks)]
        lines += ["score_mod {", f"^bb0({', '.join(elements)}):", *body]
        lines += [f"amdaie.yield_score {values[-1][0]}", "}"]
    return "\n".join([*lines, "return", "}"])


def _bounds(band: Band) -> list[str]:
    numbers = {
        "query_loop": band.query_loop,
        "keys_before": band.keys_before,
        "keys_after": band.keys_after,
    }
    given = [f"{name} = {number}" for name, number in numbers.items() if number is not None]
    return given + ["from_end"] * band.from_end
