"""A folder for each kind of kernel, and their registry."""

from typing import Any

from amdaie_passes.kernels.attention import ATTENTION
from amdaie_passes.kernels.convolution import CONVOLUTION
from amdaie_passes.kernels.decode import DECODE
from amdaie_passes.kernels.language import LANGUAGE
from amdaie_passes.kernels.matmul import MATMUL
from amdaie_passes.kernels.paged import PAGED_ATTENTION
from amdaie_passes.kernels.rowwise import ROWWISE
from amdaie_passes.tile import Kind

KINDS: list[Kind[Any, Any]] = [
    MATMUL,
    ATTENTION,
    PAGED_ATTENTION,
    ROWWISE,
    CONVOLUTION,
    LANGUAGE,
    DECODE,
]
"""The first kind's overrides need no prefix. Of two kinds that match, the later is meant."""
