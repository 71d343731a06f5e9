"""Arrays that stay on the device."""

import copy
import gc
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import amdaie_flow
from amdaie_flow import DeviceBuffer, Error
from amdaie_flow.runtime import xrt
from amdaie_flow.runtime.resident import place_of
from e2e.attentions import mean_error
from e2e.prefills import CACHE, Prefill, calling_module
from tests.codegen import stand_in_peano
from tests.runtime import stand_in_pyxrt

PAGE = 4096


def stale(buffer):
    return list(place_of(np.asarray(buffer)).allocation.take_stale())


def test_it_is_a_copy_that_only_assignment_changes():
    source = np.arange(12).reshape(3, 4).T
    buffer = DeviceBuffer(source)
    expected, source[0] = source.copy(), -1
    for each in (buffer, expected):
        each[1][2] = 50
        each[[0, 3], 1] = 60, 70
    twin = copy.deepcopy(buffer)
    twin[0] = 0
    assert_array_equal(buffer, expected)
    assert (buffer.shape, buffer.dtype, len(buffer), buffer[3, 1]) == ((4, 3), source.dtype, 4, 70)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(buffer)[0] = 1


def test_arrays_together_share_an_allocation_that_their_views_keep_alive():
    first, second = map(np.asarray, DeviceBuffer.together(np.ones(3, np.int8), np.ones(5)))
    gc.collect()
    assert place_of(second) == (place_of(first).allocation, 64)
    assert place_of(second.copy()) is None


@pytest.mark.parametrize(
    ("index", "pages"),
    [
        (np.s_[2], [(2, 1)]),
        (np.s_[5:7, 9], [(5, 2)]),
        (np.s_[7, 3], [(7, 1)]),
        (np.s_[[6, 1], [0, 5]], [(1, 1), (6, 1)]),
        (np.arange(8) % 7 == 0, [(0, 1), (7, 1)]),
        (np.s_[3:3], []),
    ],
)
def test_an_assignment_marks_just_the_pages_that_it_touches(index, pages):
    buffer = DeviceBuffer(np.zeros((8, PAGE // 2), np.int16))
    assert stale(buffer) == [(0, 8 * PAGE)]
    buffer[index] = 1
    assert stale(buffer) == [(first * PAGE, count * PAGE) for first, count in pages]


@pytest.mark.parametrize("values", [["a"], [[1], [2, 3]], None])
def test_it_holds_only_numbers(values):
    with pytest.raises(Error, match="a DeviceBuffer"):
        DeviceBuffer(values)


def test_a_model_that_writes_to_its_input_is_told_that_it_stays(tmp_path):
    (path := tmp_path / "model.mlir").write_text("""
func.func @main(%x: !torch.tensor<[16],f32>) -> !torch.vtensor<[16],f32> {
  %0 = torch.copy.to_vtensor %x : !torch.vtensor<[16],f32>
  %1 = torch.aten.neg %0 : !torch.vtensor<[16],f32> -> !torch.vtensor<[16],f32>
  torch.overwrite.tensor.contents %1 overwrites %x
    : !torch.vtensor<[16],f32>, !torch.tensor<[16],f32>
  return %1 : !torch.vtensor<[16],f32>
}""")
    buffer = DeviceBuffer(np.ones(16, np.float32))
    with pytest.warns(UserWarning, match="a run leaves its arguments as they were"):
        program = amdaie_flow.compile(path, target="npu1")
    (result,) = program.run("main", [buffer]).outputs
    assert (result[0], buffer[0]) == (-1, 1)


def test_an_npu_gets_only_the_pages_that_changed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyxrt", stand_in_pyxrt.Driver("npu1").pyxrt)
    monkeypatch.setattr(xrt, "npu_present", lambda: True)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(stand_in_peano.install(tmp_path)))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    synced, sync = [], stand_in_pyxrt.Buffer.sync

    def counted_sync(buffer, direction, size, offset):
        synced.append(size)
        sync(buffer, direction, size, offset)

    monkeypatch.setattr(stand_in_pyxrt.Buffer, "sync", counted_sync)
    arguments, want = Prefill((4,), (20,), query_heads=1, key_heads=1).draw()
    cache = {
        name: DeviceBuffer(np.zeros((8192, *arguments[name].shape[1:]), arguments[name].dtype))
        for name in CACHE
    }
    text, inputs = calling_module(arguments | {n: np.asarray(b) for n, b in cache.items()})
    (path := tmp_path / "model.mlir").write_text(text)
    program = amdaie_flow.compile(path, target="npu1", array="1x1")
    assert mean_error(program.run("main", inputs, device="npu").outputs[0], want) > 0.1

    synced.clear()
    pages = arguments["block_table"][0, :2]
    for name, buffer in cache.items():
        buffer[pages] = arguments[name][pages]
    assert mean_error(program.run("main", inputs, device="npu").outputs[0], want) < 0.01
    assert sum(synced) < np.asarray(cache["k_scales"]).nbytes / 4
