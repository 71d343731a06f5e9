import platform
from dataclasses import replace

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow import Error, Program
from amdaie_flow.runtime import container, stored
from amdaie_flow.runtime.blob import Blob
from tests.binary.damage import damage_outcomes
from tests.runtime.models import MODEL, draw, product


def module_of_version(version):
    return MODEL.with_name(f"version_{version}.vmfb")


VMFB = module_of_version(stored.VERSION).read_bytes()
PAYLOAD = container.Container(Blob(VMFB)).payload()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the modules hold x86-64 code")
@pytest.mark.parametrize("version", range(1, stored.VERSION + 1))
def test_a_module_of_each_version_still_runs(version):
    a, b = draw((5, 19), (19, 32))
    result = amdaie_flow.load(module_of_version(version)).run("main", [a, b], device="emulator")
    np.testing.assert_array_equal(result.outputs[0], product(a, b))
    assert [row["placement"] for row in result.report["dispatches"]] == ["npu"]


def test_round_trip_with_linked_programs():
    contents = stored.decode(PAYLOAD)
    linked = tuple(
        replace(each, elfs=dict.fromkeys(each.cores, bytes(range(256))))
        for each in contents.executable.configurations
    )
    contents = replace(contents, executable=replace(contents.executable, configurations=linked))
    assert stored.decode(stored.encode(contents)) == contents


def test_a_newer_version_is_refused_by_name():
    newer = PAYLOAD[:8] + (stored.VERSION + 1).to_bytes(4, "little") + b"unknown"
    with pytest.raises(Error, match=f"format version {stored.VERSION + 1}.*upgrade"):
        stored.decode(newer)


def test_any_damage_to_a_file_is_noticed():
    outcomes = damage_outcomes(Program, VMFB, 500)
    assert outcomes["refused"] and not outcomes["read"]


@pytest.mark.parametrize("content", [None, b"", b"module {}", VMFB[:-1]], ids=range(4))
def test_load_names_the_file(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.vmfb").write_bytes(content)
    with pytest.raises(Error, match=r"bad\.vmfb"):
        amdaie_flow.load(tmp_path / "bad.vmfb")
