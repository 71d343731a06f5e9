"""Slow tests run only under `--slow`, which keeps the default suite short."""

import gc

import pytest


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only under --slow")
    # IR is many small objects, and PyTorch brings more. The commands set the same threshold.
    gc.set_threshold(200_000)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[each for each in items if _is_slow(each)])
        items[:] = [each for each in items if not _is_slow(each)]


def _is_slow(item: pytest.Item):
    return item.get_closest_marker("slow") is not None
