"""The kernels of one token share one wiring, so that a step of decode changes no configuration.

docs/decode.md describes it. `amdaie-plan-decode` chooses the kernels that take it.
"""

from amdaie_passes.kernels.decode.search import cost, emit, match_planned, plans
from amdaie_passes.kernels.decode.wiring import DecodePlan, wiring
from amdaie_passes.tile import Kind

DECODE = Kind("decode", DecodePlan, match_planned, plans, wiring, cost, emit)
