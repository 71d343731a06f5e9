"""Exported attentions and whole layers."""

import pytest

from e2e.harness import CORPUS, npu_rows
from e2e.test_corpus import CASES, check

_ATTENTIONS = [name for name, case in CASES.items() if case["kind"] == "attention"]
_PACKET_SWITCHED = "sdpa_2x512x64_bf16"


def attention_rows(report):
    return [row for row in npu_rows(report) if row["kind"] == "attention"]


@pytest.mark.parametrize("name", [name for name in _ATTENTIONS if name != _PACKET_SWITCHED])
def test_one_fused_dispatch(bench, name):
    case = CASES[name]
    program = bench.compile(CORPUS / case["file"], array="1x2")
    (row,) = attention_rows(check(bench, program, name, case["tolerance"]))
    assert row["macs"] == case["macs"]


def test_packet_switched_design(bench, target):
    name = _PACKET_SWITCHED
    program = bench.compile(CORPUS / CASES[name]["file"], target, connections="packet")
    (row,) = attention_rows(check(bench, program, name, CASES[name]["tolerance"]))
    assert (row["connections"], row["staged_bytes"]) == ("packet", 0)
    assert bench.counted(row, "cores") == {"npu1": 16, "npu2": 32}[target]


@pytest.mark.parametrize(
    ("name", "target"), [("llama_one_layer_bf16", "npu1"), ("bert_layer_bf16", "npu2")]
)
def test_a_layer_takes_two_configurations(bench, name, target):
    program = bench.compile(CORPUS / CASES[name]["file"], target, array="1x2")
    report = check(bench, program, name, CASES[name]["tolerance"])
    assert len(attention_rows(report)) == 1
    assert len({row["configuration"] for row in npu_rows(report)}) == 2
