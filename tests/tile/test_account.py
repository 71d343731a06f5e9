"""What the planner counts from a wiring is what the later passes allocate."""

from collections import Counter

import pytest
from xdsl.dialects.func import FuncOp

from amdaie_passes import pipeline
from amdaie_passes.building import type_of
from amdaie_passes.core_budget import budget_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.editing import ops_in
from amdaie_passes.integers import round_up
from amdaie_passes.kernels import KINDS
from amdaie_passes.target import TileKind
from amdaie_passes.text import parse
from amdaie_passes.tile import Search, account
from e2e.attentions import Attention, design
from tools.benchmark.gemm import Gemm

BIASED = Gemm(256, 128, 256, "i8", "i32", bias_and_relu=True).mlir()
DESIGNS = {
    "epilogue operand": (BIASED, (2, 2), "m=32 n=32 resident=0"),
    "resident panel": (BIASED, (2, 1), "m=32 n=32 k_run=32 resident=2"),
    "cascade": (Gemm(16, 1024, 16).mlir(), (1, 2), "columns=2 columns_along=2"),
    "mask": (Attention(32, 64, 32, change="add").kernel(), (2, 2), "attention.kv_splits=2"),
}


def planned(kernel, array, plan):
    module = parse(design([kernel], "npu1", array, plan=plan, connections="combine"))
    function = ops_in(module, FuncOp)[0]
    kind, matched = next((kind, each) for kind in KINDS if (each := kind.match(function)))
    search = Search.of(kind, module, KINDS)
    return module, search.wirings([matched], search.best([matched]))[0]


@pytest.mark.parametrize("name", DESIGNS)
def test_memory_and_channels_are_those_that_get_allocated(name):
    module, wiring = planned(*DESIGNS[name])
    pipeline.run(module, "allocate")
    used = Counter()
    for buffer in ops_in(module, amdaie.BufferOp):
        used[amdaie.tile_of(buffer.tile)] += round_up(total_bytes(type_of(buffer.result)), 64)
    most = {
        kind: max(n for tile, n in used.items() if tile.kind is kind)
        for kind in TileKind
        if kind is not TileKind.SHIM
    }
    assert most[TileKind.CORE] == account.core_bytes(wiring)
    # The account supposes that one memory tile serves every stream.
    assert most[TileKind.MEMORY] <= account.memory_tile_bytes(wiring)
    in_all = sum(n for tile, n in used.items() if tile.kind is TileKind.MEMORY)
    declared = (s.depth * wiring.grid.size(s.split) * s.part_bytes for s in wiring.connected)
    assert in_all == sum(declared)
    assert len(ops_in(module, amdaie.PlaceholderOp)) == sum(map(wiring.channels, wiring.connected))


def test_a_panel_is_refused_just_where_the_bds_run_out():
    def matmul(runs):
        return (
            Gemm(64, 16 * runs, 64, "i8", "i32").mlir(),
            (1, 1),
            "m=16 k=16 n=16 k_run=16 resident=1 result_depth=2",
        )

    module, _ = planned(*matmul(20))
    pipeline.run(module)
    with pytest.raises(OpError, match="no plan with"):
        planned(*matmul(21))


def test_every_kind_reserves_the_stack_of_its_budget():
    for kernel in (BIASED, Attention(32, 64, 32).kernel()):
        module = parse(design([kernel], "npu1", (1, 1)))
        function = ops_in(module, FuncOp)[0]
        budget_of(function)._replace(stack_bytes=40_000).attach_to(function)
        pipeline.run(module)
        (core,) = ops_in(module, aie.CoreOp)
        assert core.stack_bytes >= 40_000


def test_a_plan_written_by_hand_must_fit():
    plan = """attributes {amdaie.plan = {m = 64, n = 64, teams = 1, key_heads = 1, stages = 1,
        sharers = 1, query_heads = 1, rows = 1, depth = 2, mask_steps = 1}} {"""
    kernel = Attention(64, 64, 128).kernel().replace(") {\n", f") {plan}\n", 1)
    with pytest.raises(OpError, match="no plan for keys of width 128"):
        pipeline.run(parse(design([kernel], "npu1")), "distribute")
