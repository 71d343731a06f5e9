"""A trace repeats what the code did, or says that it cannot."""

from functools import lru_cache

import pytest

from amdaie_passes.control.tracing import Trace
from amdaie_passes.integers import round_up


@lru_cache
def _squared(number):
    return int(number) ** 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: [3 * x + 1, (7 - x) % 5, -x // 3, x * y, x * 0, abs(y - x) & 0xF],
        lambda x, y: [min(x, y), max(x, 4), *divmod(40, y)],
        lambda x, y: [x + step for step in range(round_up(x, 4) // 4)],
        lambda x, y: [x if y % 2 else _squared(x // 3), int(x == y), int(x in (2, 6))],
    ],
    ids=["arithmetic", "choices", "a loop", "a cache"],
)
def test_a_replay_gives_what_the_code_would_or_nothing(function):
    trace = Trace([6, 4])
    replay = trace.replayer(function(*trace.inputs))
    replayed = {(x, y): replay([x, y]) for x in range(-2, 12) for y in range(-2, 8)}
    found = {inputs: outputs for inputs, outputs in replayed.items() if outputs is not None}
    assert found == {inputs: function(*inputs) for inputs in found}
    assert (6, 4) in found and len(found) > 1
