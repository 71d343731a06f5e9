"""Seeded runs of hypothesis, for the quick tests and for their long forms in tools/."""

from collections import Counter

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st


def outcomes(check, strategy, count, seed=0):
    """How often `check` returns each value. If it raises, so does this, for a shrunk example."""
    counted = Counter()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    @hypothesis.given(strategy)
    def run(example):
        counted[check(example)] += 1

    run()
    return counted


def evenly(choices):
    """`sampled_from` and `integers` favour the start of a long range, such as a file's header."""
    numbers = st.binary(min_size=4, max_size=4).map(int.from_bytes)
    return numbers.map(lambda number: choices[number % len(choices)])
