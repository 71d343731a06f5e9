"""Row-wise ops between matmuls, from the graph to the emulator, under perturbed schedules."""

import random

import numpy as np
import pytest

from tests.frontend.recognize.graph import Graph
from tests.frontend.recognize.row_programs import Between


def check(bench, case, target, array):
    graph = Graph()
    want = case.build(graph, np.random.default_rng(0))
    program = bench.compile(graph.text("main", want), target, array=array)
    result = bench.run(program, [each.value for each in graph.arguments])
    case.check(result.outputs[0], want.value)
    return result.report


def test_a_norm_and_a_rotation_need_no_cpu(bench):
    report = check(bench, Between(("RMSNorm", "rotary halves")), "npu2", "2x2")
    assert [row["kind"] for row in report["dispatches"]] == ["matmul", "rowwise", "matmul"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_generated_chains(bench, seed):
    pick = random.Random(seed)
    array = pick.choice(["1x1", "2x2", "4x2", "4x4"])
    check(bench, Between.draw(pick), pick.choice(["npu1", "npu2"]), array)
