"""The packet-switched design, from an exported model."""

import pytest

from e2e.harness import CORPUS, npu_rows
from e2e.test_corpus import CASES, check


@pytest.mark.sampled
def test_packet_switched_design(bench, target):
    name = "sdpa_2x512x64_bf16"
    program = bench.compile(CORPUS / CASES[name]["file"], target, connections="packet")
    (row,) = npu_rows(check(bench, program, name, CASES[name]["tolerance"]))
    assert (row["kind"], row["connections"], row["staged_bytes"]) == ("attention", "packet", 0)
    assert bench.counted(row, "cores") == {"npu1": 16, "npu2": 32}[target]
