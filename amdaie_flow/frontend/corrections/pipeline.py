"""Every correction, in the order in which it runs."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.corrections import (
    accumulators,
    in_place,
    indexing_maps,
    indices,
    signedness,
    stablehlo,
    state_copies,
)
from amdaie_flow.frontend.corrections.torch_dialect import (
    bitwise,
    constants,
    decompositions,
    dynamic_quantize,
    images,
    matmul,
    packed_weights,
    quantized,
    scalars,
    wide_types,
)
from amdaie_flow.frontend.corrections.torch_dialect.rules import apply_rules
from amdaie_flow.frontend.parameters import respell_parameters


class Stage(Enum):
    SOURCE = auto()
    """The module is in the user's dialects."""
    LINALG = auto()
    """IREE has imported it."""
    HOST = auto()
    """The NPU's kernels have become calls, and what is left runs on the CPU."""
    FLOW = auto()
    """IREE has outlined its dispatches."""


_TORCH_RULES = {
    **bitwise.RULES,
    **decompositions.RULES,
    **dynamic_quantize.RULES,
    **images.RULES,
    **matmul.RULES,
    **packed_weights.RULES,
    **quantized.RULES,
}
_CORRECTIONS: dict[Stage, tuple[Callable[[ir.Operation], None], ...]] = {
    Stage.SOURCE: (
        respell_parameters,
        constants.unpack_nibbles,
        wide_types.widen_types,
        partial(apply_rules, rules=_TORCH_RULES),
        scalars.round_scalars,
        stablehlo.respell_stablehlo,
        signedness.shield_unsigned_operands,
        indices.note_index_rules,
    ),
    Stage.LINALG: (
        signedness.remove_shields,
        in_place.drop_argument_writes,
    ),
    Stage.HOST: (
        accumulators.accumulate_in_f32,
        indexing_maps.simplify_indexing_maps,
        indices.guard_indices,
        state_copies.separate_state_copies,
    ),
    Stage.FLOW: (in_place.mend_updates,),
}


def correct(module: ir.Operation, stage: Stage) -> None:
    for correction in _CORRECTIONS[stage]:
        correction(module)
