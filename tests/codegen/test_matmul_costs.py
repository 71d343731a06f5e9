"""The planner's figures for the matmul kernels follow the generated code."""

import pytest

from amdaie_passes.target import TARGETS
from amdaie_passes.target.matmul_costs import kernel_cycles
from tests.codegen.matmuls import Matmul

KERNELS = [(target, kind) for target in TARGETS for kind in target.mac_shapes]


@pytest.mark.parametrize("tile", [(128, 16, 32), (32, 64, 32)])
@pytest.mark.parametrize(("target", "kind"), KERNELS, ids=lambda x: getattr(x, "name", x))
def test_estimate_is_near_the_modelled_cycles(target, kind, tile):
    matmul = Matmul(target.name, kind, tile, stack=target.mac_shapes[kind].stack_bytes)
    _, run = matmul.run(*matmul.random_operands())
    assert kernel_cycles(target, kind).on(*tile) == pytest.approx(run.cycles, rel=0.15)
