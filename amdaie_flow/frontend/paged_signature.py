"""The name and the types of paged prefill as an external function."""

from collections.abc import Mapping

from amdaie_passes.errors import Error
from amdaie_passes.paged_geometry import Shape

FUNCTION = "amdaie_flow.paged_prefill"
"""A declaration may add a suffix, so that one module can have several."""

_CODES = ("k_codes", "v_codes", "cache")
INDICES = ("block_table", "prefix_length", "query_starts")


def check_types(elements: Mapping[str, str], precision: str | None = None) -> None:
    """`elements` names each argument's type as MLIR does. The caller may offer no `precision`."""
    floats = ("bf16", "f16") if precision == "fast" else ("bf16",)
    for name, element in elements.items():
        allowed = ("ui8", "i8") if name in _CODES else ("i32",) if name in INDICES else floats
        if element not in allowed:
            could_round = precision is not None and element == "f16" and allowed is floats
            advice = "; precision fast rounds f16 to bf16" * could_round
            raise Error(f"{name} must be {' or '.join(allowed)}, not {element}{advice}")


def with_sequence_axis(name: str, shape: Shape) -> Shape:
    """The table and the length of an only sequence may do without that axis."""
    lacks_it = (name, len(shape)) in (("block_table", 1), ("prefix_length", 0))
    return (1, *shape) if lacks_it else shape
