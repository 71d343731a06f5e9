"""How `paged_cache` lays a cache out, and which arguments count as that cache."""

import re

import numpy as np
import pytest
import torch

from amdaie_flow import DeviceBuffer, Error, ops
from amdaie_flow.ops.interleaved import interleaved_bytes
from amdaie_flow.pytorch.tensors import to_torch
from e2e.prefills import CACHE, Prefill, interleave

GOOD, _ = Prefill(key_heads=2).draw()


def whole(arrays):
    return interleaved_bytes(dict(zip(CACHE, map(np.asarray, arrays), strict=True)))


@pytest.mark.parametrize("bits", [(4, 4), (3, 4), (4, 3), (3, 3)])
@pytest.mark.parametrize(("width", "blocks"), [(64, (1, 1)), (128, (2, 1)), (256, (1, 4))])
def test_the_layout_is_the_documented_one(bits, width, blocks):
    arguments, _ = Prefill(key_heads=1, width=width, bits=bits, blocks=blocks).draw()
    zeros = {name: np.zeros_like(arguments[name]) for name in CACHE}
    is_filler = interleave(arguments | zeros) > 0
    got = whole(ops.paged_cache(*map(arguments.get, CACHE)))
    np.testing.assert_array_equal(got, np.where(is_filler, 0, interleave(arguments)))


def test_a_run_of_its_pages_is_still_interleaved():
    cache = ops.paged_cache(*map(GOOD.get, CACHE))
    np.testing.assert_array_equal(whole([each[2:5] for each in cache]), interleave(GOOD)[2:5])


def test_it_may_have_no_pages():
    for name, buffer in zip(CACHE, ops.paged_cache(*(GOOD[x][:0] for x in CACHE)), strict=True):
        assert isinstance(buffer, DeviceBuffer)
        assert (buffer.shape, buffer.dtype) == (GOOD[name][:0].shape, GOOD[name].dtype)


def test_torch_tensors_fill_it_and_update_it():
    tensors = [to_torch(GOOD[name]) for name in CACHE]
    cache, pages = ops.paged_cache(*tensors), torch.tensor([4, 1])
    for buffer, tensor in zip(cache, tensors, strict=True):
        buffer[pages] = tensor[2:4]
    expected = {name: GOOD[name].copy() for name in CACHE}
    for array in expected.values():
        array[[4, 1]] = array[2:4].copy()
    for got in (cache, ops.paged_cache(*map(DeviceBuffer, map(to_torch, expected.values())))):
        for name, buffer in zip(CACHE, got, strict=True):
            assert np.asarray(buffer).tobytes() == expected[name].tobytes()


def test_f16_scales_are_refused_without_advice_that_cannot_help():
    arguments = GOOD | {"v_scales": GOOD["v_scales"].astype(np.float16)}
    with pytest.raises(Error, match=r"v_scales must be bf16, not f16$"):
        ops.paged_cache(*map(arguments.get, CACHE))


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, b, c, d: (b, a, c, d),
        lambda a, b, c, d: (a, b, d, c),
        lambda a, b, c, d: (a, a, c, d),
        lambda a, b, c, d: (a, b, c, d[::-1]),
        lambda a, b, c, d: (a[1:], b[1:], c[1:], d[:-1]),
        lambda a, b, c, d: (a[:2], b[:2], c[:2], d[:4:2]),
        lambda a, b, c, d: (a, b, c, np.asarray(d).view(np.float16)),
        lambda a, b, c, d: (a, b, c, ops.paged_cache(a, b, c, d)[3]),
        lambda *arrays: [each[:, :, :1] for each in arrays],
        lambda *arrays: [each[::2] for each in arrays],
        DeviceBuffer.together,
        lambda *arrays: map(np.array, arrays),
    ],
)
def test_near_misses_are_not_taken_for_it(changed):
    assert whole(changed(*ops.paged_cache(*map(GOOD.get, CACHE)))) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v_codes": GOOD["v_codes"][1:]}, "v_codes has the shape (9, 16, 2, 32), but all four"),
        ({name: GOOD[name][0] for name in CACHE}, "k_codes has the shape (16, 2, 32)"),
        ({"k_scales": GOOD["k_scales"].astype(np.float32)}, "k_scales must be bf16, not f32"),
        ({"k_codes": [[0], [1, 2]]}, "k_codes must be an array"),
    ],
)
def test_refusal(change, message):
    with pytest.raises(Error, match=re.escape(message)):
        ops.paged_cache(*map((GOOD | change).get, CACHE))
