"""A matmul with an elementwise epilogue. Each wave gives every core one tile of the result."""

from amdaie_passes.kernels.matmul.cost import cost
from amdaie_passes.kernels.matmul.emit import emit
from amdaie_passes.kernels.matmul.match import match_matmul
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.kernels.matmul.search import plans
from amdaie_passes.kernels.matmul.wiring import wiring
from amdaie_passes.tile import Kind

MATMUL = Kind("matmul", MatmulPlan, match_matmul, plans, wiring, cost, emit)
