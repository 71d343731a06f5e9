"""What the summary says about a call's time."""

import re

import pytest

from amdaie_flow.reporting.summary import describe_run


def described(kernels, launches, changes, host):
    """The times are in milliseconds."""
    report = {
        "target": "npu1",
        "machine": "npu1-1ghz",
        "clock_hz": 1000,
        "total_derated_cycles": kernels + launches + changes,
        "launch_cycles": launches,
        "configuration_cycles": changes,
        "host_seconds": 5 + host / 1000,
        "setup_seconds": 5,
        "host_copied_bytes": 1234,
        "submissions": 3,
        "splits": [{"dispatch": name, "reason": "it rains"} for name in ("b\x1b", "c")],
        "dispatches": [{"placement": "npu"}, {"placement": "cpu"}],
    }
    return describe_run(report)


def test_a_call_is_split_four_ways():
    text = described(40, 3, 2, 10)
    assert "Kernels take 40 ms, launches 3 ms and configuration changes 2 ms" in text
    assert "the host took 10 ms, measured, after 5,000 ms of set-up" in text
    assert "3 submissions: 2 more from b\\x1b on, because it rains" in text
    assert "dominates" not in text


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ((1, 1, 0, 98), "The CPU dominates: it takes 98%"),
        ((2, 3, 4, 1), "Overhead dominates.* 70%"),
    ],
)
def test_what_dominates_is_named(times, words):
    assert re.search(words, described(*times))
