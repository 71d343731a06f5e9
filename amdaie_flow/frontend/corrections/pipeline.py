"""Every correction, in the order in which it runs."""

from collections.abc import Callable
from enum import Enum, auto

from iree.compiler import ir

from amdaie_flow.frontend.corrections import in_place, indices, signedness, torch_respelling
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


_CORRECTIONS: dict[Stage, tuple[Callable[[ir.Operation], None], ...]] = {
    Stage.SOURCE: (
        respell_parameters,
        torch_respelling.respell_ops,
        signedness.shield_unsigned_operands,
        indices.note_index_rules,
    ),
    Stage.LINALG: (
        signedness.remove_shields,
        in_place.drop_argument_writes,
    ),
    Stage.HOST: (indices.guard_indices,),
    Stage.FLOW: (in_place.mend_updates,),
}


def correct(module: ir.Operation, stage: Stage) -> None:
    for correction in _CORRECTIONS[stage]:
        correction(module)
