"""A kernel of the tile language. Its outermost loop is spread over the cores.

`lowering` turns the `tl` ops into steps on a core's buffers, before any tile size is known. The
rest is as for any kind: `plan` has the sizes, `wiring` the streams, and `emit` writes the steps.
"""

from amdaie_passes.kernels.language.cost import cost
from amdaie_passes.kernels.language.emit import emit
from amdaie_passes.kernels.language.kernel import match_kernel
from amdaie_passes.kernels.language.plan import KernelPlan
from amdaie_passes.kernels.language.search import plans
from amdaie_passes.kernels.language.wiring import wiring
from amdaie_passes.tile import Kind

LANGUAGE = Kind("kernel", KernelPlan, match_kernel, plans, wiring, cost, emit)
