"""Keeps the default suite short. `--slow` runs the rest too."""

from collections import Counter

from amdaie_flow.garbage import collect_rarely

_SAMPLE = 3


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests and cases")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only under --slow")
    config.addinivalue_line("markers", "sampled(every=3): without --slow, one case in so many runs")
    collect_rarely()


def pytest_collection_modifyitems(config, items):
    if config.getoption("--slow"):
        return
    kept, slow, cases = [], [], Counter()
    for item in items:
        is_slow = item.get_closest_marker("slow") is not None
        if (sampled := item.get_closest_marker("sampled")) and not is_slow:
            is_slow = cases[item.function] % sampled.kwargs.get("every", _SAMPLE) != 0
            cases[item.function] += 1
        (slow if is_slow else kept).append(item)
    config.hook.pytest_deselected(items=slow)
    items[:] = kept
