import os

import pytest

from amdaie_flow import module_cache
from amdaie_flow.options import Options
from amdaie_flow.runtime.program import Program
from tests.runtime.models import compiled_model


@pytest.fixture
def builds():
    def builds(name):
        """Whether asking for this model compiles it."""
        built = []
        module_cache.cached(
            [name], Options("npu1"), lambda: built.append(1) or Program(compiled_model())
        )
        return bool(built)

    return builds


def test_the_modules_used_last_stay(builds, monkeypatch, tmp_path):
    monkeypatch.setenv("AMDAIE_CACHE_GIB", str(2.5 * len(compiled_model()) / 2**30))
    assert builds("a") and builds("b")
    for path in tmp_path.rglob("*.vmfb"):
        os.utime(path, (0, 0))
    assert [builds(name) for name in "acab"] == [False, True, False, True]
    assert len(list(tmp_path.rglob("*.vmfb"))) == 2


def test_a_damaged_or_unwritable_cache_only_costs_time(builds, monkeypatch, tmp_path):
    builds("a")
    (path,) = tmp_path.rglob("*.vmfb")
    path.write_bytes(path.read_bytes()[:-100])
    assert [builds("a"), builds("a")] == [True, False]
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    assert [builds("a"), builds("a")] == [True, True]


def test_machines_that_share_a_cache_keep_their_own_cpu_code(builds, monkeypatch):
    builds("a")
    monkeypatch.setattr(module_cache, "cpu_level", lambda: "another level")
    assert [builds("a"), builds("a")] == [True, False]
