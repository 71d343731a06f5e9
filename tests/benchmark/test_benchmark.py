"""The benchmark's parts, on small matmuls, and the fit of the timing table."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from amdaie_flow import compiler
from amdaie_flow.options import Options
from amdaie_passes.errors import Error
from amdaie_passes.kernels.matmul.cost import Estimate
from amdaie_passes.target import target_named
from amdaie_passes.target.timing import timing_of, timings_of
from tests.shared import SHARED, needs_shared
from tools.benchmark import sources
from tools.benchmark.__main__ import main
from tools.benchmark.calibration import fit
from tools.benchmark.gemm import Gemm
from tools.benchmark.peer import design_in, run_peer
from tools.benchmark.published import MACHINES, Design
from tools.benchmark.restating import Restated
from tools.benchmark.roofline import Point, draw
from tools.benchmark.running import candidates, measure, planning

SMALL = Gemm(256, 512, 256, "i8", "i32", bias_and_relu=True)
PLAN = "rows=2 columns=2"


@pytest.mark.parametrize("machine", MACHINES, ids=lambda m: f"{m.target} at {m.clock_hz}")
def test_the_table_holds_what_the_fit_gives(machine):
    fitted, used = fit(machine), timing_of(target_named(machine.target))
    # A machine at another clock lends the table only its overhead for each run.
    names = machine.constants if machine.clock_hz == used.clock_hz else ["ddr_run_overhead_bytes"]
    for name in names:
        assert getattr(used, name) == pytest.approx(getattr(fitted, name), rel=0.03)
    assert 2 * sum(design.is_fitted for design in machine.designs) <= len(machine.designs)


def test_a_restated_design_runs_at_its_forced_rate():
    gemm = Gemm(2048, 1024, 2048, "i8", "i16", transposed_b=True, narrow_sums=True)
    restated = Restated(Design("slow", gemm, (32, 128, 32), 256, 0, rate=16), "npu1")
    peak = 2 * 16 * 16 / 1000
    assert 0.95 * peak < restated.emulated(timing_of(target_named("npu1"))) < peak


def test_the_planner_s_estimate_follows_the_emulator():
    search, matmul = planning(SMALL, "npu1", plan=PLAN)
    estimate = Estimate(matmul, search.best([matmul]), search.timing)
    emulated = measure(SMALL, "npu1", plan=PLAN).derated_cycles
    assert estimate.cycles == pytest.approx(emulated, rel=0.1)


@pytest.mark.parametrize("gemm", [SMALL, Gemm(1, 2048, 512), Gemm(1000, 2048, 520)], ids=str)
def test_one_plan_is_good_on_both_npu1_machines(gemm):
    search, matmul = planning(gemm, "npu1")
    chosen = search.best([matmul])
    for timing in timings_of(matmul.target):
        alone = replace(search, timing=timing, other_timings=())
        assert alone.cost(matmul, chosen) < 1.05 * alone.cost(matmul, alone.best([matmul]))


@pytest.mark.parametrize("gemm", [SMALL, Gemm(1, 700, 900), Gemm(1000, 2048, 520)], ids=str)
def test_the_search_s_bound_drops_no_better_plan(gemm):
    search, matmul = planning(gemm, "npu1")
    costs = search.cost(matmul, candidates(search, matmul))
    assert search.cost(matmul, search.best([matmul])) == pytest.approx(costs.min())


@pytest.mark.parametrize("plan", ["m=0", "rows=5", "resident=3"])
def test_an_impossible_override_is_refused(plan):
    search, matmul = planning(SMALL, "npu1", plan=plan)
    with pytest.raises(Error, match=f"{plan} in the plan is out of range"):
        search.best([matmul])


def test_the_roofline_marks_each_run():
    svg = draw([Point("ours", "a < b", measure(SMALL, "npu1", plan=PLAN))])
    (title,) = ElementTree.fromstring(svg).findall(".//{*}circle/{*}title")
    assert title.text.startswith("a < b")


@pytest.mark.parametrize(
    "text", [sources.stored_weights(1), sources.transformer(2)], ids=["weights", "layers"]
)
def test_the_programs_for_timing_the_compiler_have_kernels(tmp_path, text):
    (path := tmp_path / "model.mlir").write_text(text)
    assert "linalg.generic" in compiler.build_to(path, "dispatch", Options(target="npu1"))


def test_a_wrong_result_is_noticed():
    with pytest.raises(AssertionError, match="wrong result"):
        SMALL.check(SMALL.operands())


def test_an_unknown_section_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["speed"])
    assert "no section 'speed'" in capsys.readouterr().err


@needs_shared
def test_the_peer_runs_from_its_own_bytes():
    gemm = Gemm(512, 512, 512)
    run = run_peer(design_in(SHARED / "vendor-vectors/matmul", gemm, "npu1"), gemm, "npu1")
    # Its 64x32 tiles on 4x4 cores read A four times and B twice.
    assert run.ddr_bytes == (4 + 2) * 512 * 512 * 2 + 512 * 512 * 4
