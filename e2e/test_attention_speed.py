"""What the planner makes of the whole array, in modelled cycles and counted bytes."""

import pytest

from amdaie_passes.target import target_named
from amdaie_passes.target.timing import timing_of
from e2e.attentions import Attention, design, run


@pytest.mark.slow
def test_causal_attention_over_one_head_skips_and_balances(bench):
    def cycles(attention):
        program = bench.compile(design([attention.kernel()], "npu1"))
        (row,) = program.run("main", attention.inputs(), device=bench.device).report["dispatches"]
        assert row["staged_bytes"] == 0
        return bench.counted(row, "cycles")

    assert cycles(Attention(2048, 2048, after=0)) <= 0.65 * cycles(Attention(2048, 2048))


def test_decode_reads_the_cache_once_and_keeps_ddr_busy(bench):
    target, attention = "npu2", Attention(1, 8192, 128, h=2, g=4, change="keep", axes={"mask": "j"})
    row = run(bench, attention, target)
    cache_bytes = sum(each.nbytes for each in attention.inputs()[1:3])
    timing = timing_of(target_named(target))
    bound = cache_bytes / timing.ddr_bytes_per_second * timing.clock_hz
    assert bench.counted(row, "ddr_bytes") < 1.1 * cache_bytes
    assert bound / row["cycles"] >= 0.8
