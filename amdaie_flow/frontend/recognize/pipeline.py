"""Lists the recognisers in the order in which they run. Each sees what the earlier ones left."""

from collections.abc import Callable

from amdaie_flow.frontend.error_functions import expand_erfc
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.recognize import paged, preparation, tile_kernels
from amdaie_flow.frontend.recognize.attention import recognizer as attention
from amdaie_flow.frontend.recognize.cache import recognizer as cache
from amdaie_flow.frontend.recognize.convolution import recognizer as convolution
from amdaie_flow.frontend.recognize.convolution.patches import rewrite_patch_embeddings
from amdaie_flow.frontend.recognize.matmul import recognizer as matmul
from amdaie_flow.frontend.recognize.matmul.merging import merge_matmuls
from amdaie_flow.frontend.recognize.quantized import recognizer as quantized
from amdaie_flow.frontend.recognize.quantized.late_scales import scale_first
from amdaie_flow.frontend.recognize.quantized.unfusing import separate_weights
from amdaie_flow.frontend.recognize.quantized.zero_points import sum_by_matmuls
from amdaie_flow.frontend.recognize.rowwise import recognizer as rowwise

RECOGNIZERS: tuple[Callable[[Placement], None], ...] = (
    tile_kernels.recognize,
    paged.recognize,
    rewrite_patch_embeddings,
    separate_weights,
    scale_first,
    sum_by_matmuls,
    merge_matmuls,
    attention.recognize,
    cache.recognize,
    convolution.recognize,
    matmul.normalize_all,
    quantized.recognize,
    matmul.recognize,
    rowwise.recognize,
)


def place_kernels(placement: Placement) -> None:
    preparation.prepare(placement)
    for recognize in RECOGNIZERS:
        recognize(placement)
    expand_erfc(placement.module)
