"""Builds the `amdaie.attention` of a kernel."""

from collections.abc import Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.kernel import Memref
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.recognize.attention.band import Band


def build_attention(
    *operands: ir.Value,
    memrefs: Sequence[Memref],
    loop_count: int,
    scale: float,
    band: Band | None,
    score_mod: Formula,
    nan_if_empty: bool,
) -> None:
    """The operands are the query, the key, the value, perhaps a mask, and the result."""
    attributes = {
        "indexing_maps": building.map_array(functions.indexing_maps(loop_count, memrefs)),
        "scale": ir.FloatAttr.get(ir.F32Type.get(), scale),
    }
    flags = {"nan_if_empty": nan_if_empty, "from_end": band is not None and band.from_end}
    attributes |= {name: ir.UnitAttr.get() for name, is_set in flags.items() if is_set}
    if band is not None:
        bounds = {
            "query_loop": band.query_loop,
            "keys_before": band.keys_before,
            "keys_after": band.keys_after,
        }
        attributes |= {name: building.integer(x) for name, x in bounds.items() if x is not None}
    has_region = len(score_mod.steps) > 1
    op = ir.Operation.create("amdaie.attention", [], operands, attributes, regions=int(has_region))
    if has_region:
        functions.fill_region(
            op.regions[0],
            ["f32", *(mask.element_type for mask in memrefs[3:-1])],
            "amdaie.yield_score",
            lambda score, *mask: functions.scalars(score_mod.steps, score, mask)[-1:],
        )
