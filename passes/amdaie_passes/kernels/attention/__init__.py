"""Fused attention. Each core holds some queries, and runs an online softmax over tiles of keys."""

from amdaie_passes.kernels.attention.cost import cost
from amdaie_passes.kernels.attention.emit import emit
from amdaie_passes.kernels.attention.kernel import match_attention
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.search import plans
from amdaie_passes.kernels.attention.wiring import wiring
from amdaie_passes.tile import Kind

ATTENTION = Kind("attention", AttentionPlan, match_attention, plans, wiring, cost, emit)
