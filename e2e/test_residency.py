"""A factor's panel stays in the memory tiles while the other factor streams past."""

from dataclasses import replace

import pytest

from amdaie_flow import Error
from amdaie_flow.emulator import Emulator
from amdaie_passes.control import schedule
from e2e.products import Product, Step, matmul
from e2e.test_matmul import run

LHS, RHS = 1, 2
"""These values of the plan's `resident` name the operand whose panel stays."""


def plan(side):
    return (
        f"m=16 k=16 n=16 k_run=32 rows=2 rows_along_m=2 columns=2 columns_along=0 resident={side}"
    )


@pytest.mark.parametrize(("side", "lhs_reads", "rhs_reads"), [(LHS, 1, 3), (RHS, 4, 1)])
def test_the_resident_factor_comes_from_ddr_once(bench, side, lhs_reads, rhs_reads):
    m, k, n = 96, 160, 128
    row = run(bench, matmul(m, k, n, "i8"), array="2x2", plan=plan(side))
    assert bench.counted(row, "ddr_bytes") == lhs_reads * m * k + rhs_reads * k * n + 4 * m * n


@pytest.mark.parametrize("side", [LHS, RHS])
def test_batches_ragged_edges_and_extra_operands(bench, side):
    epilogue = (Step("add", "n"), Step("scale", "bm"), Step("add", "bmn"))
    product = Product("bmk,bnk->bmn", {"b": 2, "m": 70, "k": 90, "n": 50}, "i8", epilogue)
    run(bench, product, array="2x2", plan=plan(side), connections="combine")


def test_more_passes_than_a_lock_counts_fetch_the_panel_again(bench):
    m, k, n = 32, 32, 32 * 66
    row = run(bench, matmul(m, k, n, "i8"), array="2x2", plan=plan(LHS))
    assert bench.counted(row, "ddr_bytes") == 2 * m * k + k * n + 4 * m * n


def test_no_panel_has_to_outlast_a_submission(bench, monkeypatch):
    settings = {"array": "2x2", "plan": plan(LHS)}
    whole = run(bench, matmul(64, 96, 128, "i8"), **settings)
    monkeypatch.setattr(schedule, "_WATCHDOG_MARGIN", 10**9)  # Cut wherever that is allowed.
    configured, configure, execute = [], Emulator.configure, Emulator.execute

    def execute_after_a_reset(emulator, *arguments, **options):
        configure(emulator, *configured[-1])
        return execute(emulator, *arguments, **options)

    monkeypatch.setattr(
        Emulator, "configure", lambda e, *a: configure(e, *a) or configured.append(a)
    )
    monkeypatch.setattr(Emulator, "execute", execute_after_a_reset)
    parts = run(bench, matmul(64, 96, 128, "i8"), **settings)
    assert bench.counted(parts, "instruction_bytes") > whole["instruction_bytes"]
    assert parts["ddr_bytes"] == whole["ddr_bytes"]


def test_a_dynamic_shape_has_no_resident_panel(bench):
    product = replace(matmul(96, 160, 128, "i8"), dynamic="m")
    with pytest.raises(Error, match="no plan with"):
        bench.compile(product.mlir(), array="2x2", plan=plan(RHS))
