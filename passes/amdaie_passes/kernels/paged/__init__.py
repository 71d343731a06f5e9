"""Attention over a paged, quantised cache. No length and no page is in the configuration."""

from amdaie_passes.kernels.paged.cost import cost
from amdaie_passes.kernels.paged.emit import emit
from amdaie_passes.kernels.paged.kernel import match_paged_attention
from amdaie_passes.kernels.paged.plan import PagedPlan, wiring
from amdaie_passes.kernels.paged.search import plans
from amdaie_passes.tile import Kind

PAGED_ATTENTION = Kind(
    "paged", PagedPlan, match_paged_attention, plans, wiring, cost, emit, hints=["chunk"]
)
