"""A convolution or a pool, with an elementwise epilogue.

Each column of cores makes one rectangle of the output, and each of its cores some of the channels.
The column gets that rectangle's patch of the image once, and its cores cut the windows out of it.
"""

from amdaie_passes.kernels.convolution.cost import cost
from amdaie_passes.kernels.convolution.emit import emit
from amdaie_passes.kernels.convolution.match import match_convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.kernels.convolution.search import plans
from amdaie_passes.kernels.convolution.wiring import wiring
from amdaie_passes.tile import Kind

CONVOLUTION = Kind("convolution", ConvolutionPlan, match_convolution, plans, wiring, cost, emit)
