"""The planner's figures for the matmul kernels follow the generated code."""

import pytest

from amdaie_passes.target import TARGETS
from amdaie_passes.target.matmul_costs import kernel_cycles
from tests.codegen.matmuls import Matmul
from tests.codegen.softmax import routine_bytes

KERNELS = [(target, kind) for target in TARGETS for kind in target.mac_shapes]


@pytest.mark.parametrize("tile", [(128, 16, 32), (32, 64, 32)])
@pytest.mark.parametrize(("target", "kind"), KERNELS, ids=lambda x: getattr(x, "name", x))
def test_estimate_is_near_the_derated_cycles(target, kind, tile):
    costs = kernel_cycles(target, kind)
    matmul = Matmul(target.name, kind, tile, stack=costs.stack_bytes)
    _, run = matmul.run(*matmul.random_operands())
    assert costs.on(*tile) == pytest.approx(run.derated_cycles, rel=0.15)
    assert routine_bytes(target.name, matmul.program) <= costs.program_bytes
