"""A kernel's program. The host and the cores go through the same steps, in the same order.

So a transfer never waits for one that comes after it, and no kernel can hang the array.
"""

from collections.abc import Sequence
from math import ceil, prod

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.language.core import CoreProgram, Parameters
from amdaie_passes.kernels.language.cost import Estimate
from amdaie_passes.kernels.language.host import Host
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.plan import KernelPlan, Tiles
from amdaie_passes.kernels.language.steps import Loop, Step
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder


def emit(array: Builder, kernel: TileKernel, plan: KernelPlan) -> None:
    host = Host(array, tiles := Tiles(kernel, plan))
    parameters = Parameters(array, host)
    counts = [host.count(loop, tiles.wave(loop)) for loop in kernel.grid]
    with array.waves(counts, _wave_cycles(host)) as wave:
        host.enter(wave)
        host.transfer_wave()
        for core in array.cores():
            CoreProgram(core, host, parameters).run_wave()


def _wave_cycles(host: Host) -> Polynomial:
    """The estimate is for the usual sizes, so it is scaled by the trips that a wave really has."""
    tiles, kernel = host.tiles, host.kernel

    def trips(body: Sequence[Step], is_usual: bool) -> Polynomial:
        total = Polynomial.of(1)
        for loop in (step for step in body if isinstance(step, Loop)):
            count = (
                tiles.trips(loop.name)
                if is_usual
                else host.count(loop.name, tiles.extent(loop.name))
            )
            total += trips(loop.steps, is_usual) * count
        return total

    waves = prod(ceil_div(kernel.usual_size(loop), tiles.wave(loop)) for loop in kernel.grid)
    usual = waves * (trips(kernel.steps, is_usual=True).constant or 1)
    each: int = ceil(Estimate(tiles, timing_of(kernel.target)).cycles / usual)
    return trips(kernel.steps, is_usual=False) * each
