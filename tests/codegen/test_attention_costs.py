"""The planner's figures for attention's routines, against the cycle model."""

import pytest

from amdaie_passes.target import target_named
from amdaie_passes.target.attention_costs import attention_costs
from tests.codegen.softmax import measure


@pytest.mark.parametrize(("target", "fast"), [("npu1", False), ("npu2", False), ("npu2", True)])
@pytest.mark.parametrize("tile", [(64, 32, 64), (16, 16, 256), (8, 64, 64)])
def test_the_figures_are_near_the_generated_code(target, fast, tile):
    queries, keys, width = tile
    costs = attention_costs(target_named(target), fast=fast)
    step = costs.step.on(queries, keys)
    measured = measure(target, fast, *tile)
    assert measured.pop("program_bytes") <= costs.program_bytes
    assert measured == pytest.approx(
        {
            "qk_matmul": costs.matmul.on(queries, width, keys),
            "pv_matmul": costs.matmul.on(queries, keys, width),
            "step": step,
            "first_step": step + costs.first_step.on(queries, keys),
            "cut_step": step + costs.cut_step.on(queries, keys),
            "send": costs.send.on(queries, width),
            "merge": costs.merge.on(queries, width),
            "ends": costs.ends.on(queries, width),
        },
        rel=0.25,
    )
