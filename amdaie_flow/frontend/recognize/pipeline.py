"""Lists the recognisers in the order in which they run. Each sees what the earlier ones left."""

from collections.abc import Callable

from amdaie_flow.frontend.error_functions import expand_erfc
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.recognize import paged, preparation
from amdaie_flow.frontend.recognize.attention import recognizer as attention
from amdaie_flow.frontend.recognize.matmul import recognizer as matmul

RECOGNIZERS: tuple[Callable[[Placement], None], ...] = (
    paged.recognize,
    attention.recognize,
    matmul.recognize,
)


def place_kernels(placement: Placement) -> None:
    preparation.prepare(placement)
    for recognize in RECOGNIZERS:
        recognize(placement)
    expand_erfc(placement.module)
