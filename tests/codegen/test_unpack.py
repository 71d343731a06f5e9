"""`amdaie.unpack` against NumPy, bit for bit, on both ISAs."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow import Error
from amdaie_passes.target.attention_costs import unpack_cycles
from tests.codegen.softmax import routine_bytes
from tests.codegen.unpacking import Unpacking


def decoded(codes, scales, codebook):
    scales = np.repeat(scales.astype(np.float32), codes.shape[1] // scales.shape[1], axis=1)
    return (codebook.astype(np.float32)[codes] * scales).astype(bfloat16)


@pytest.mark.parametrize(("target", "strip"), [("npu1", 8), ("npu1", 4), ("npu2", 8)])
@pytest.mark.parametrize("bits", [3, 4])
@pytest.mark.parametrize(("rows", "columns", "blocks"), [(16, 256, 4), (32, 128, 1), (64, 64, 1)])
def test_codes_become_scaled_entries(target, strip, bits, rows, columns, blocks):
    unpacking = Unpacking(target, bits, rows, columns, strip, blocks)
    codes, scales, codebook = unpacking.random_inputs()
    tile, run, program = unpacking.run(codes, scales, codebook, first_scale=1)
    np.testing.assert_array_equal(tile, decoded(codes, scales[:, 1 : 1 + blocks], codebook))
    modelled = unpack_cycles(bits, rows, columns, blocks)
    assert run.derated_cycles == pytest.approx(modelled, rel=0.1)
    # A paged attention has two of these, and little program memory to spare.
    assert routine_bytes(target, program) <= 1600


@pytest.mark.parametrize("target", ["npu1", "npu2"])
@pytest.mark.parametrize("bits", [3, 4])
@pytest.mark.parametrize("keys", [0, 1, 6, 15, 16])
def test_unused_rows_become_zeros_whatever_they_hold(target, bits, keys):
    unpacking = Unpacking(target, bits, 16, 128, blocks=2, scales_per_row=2)
    codes, scales, codebook = unpacking.random_inputs()
    expected = decoded(codes, scales, codebook)
    expected[keys:], scales[keys:] = 0, (np.nan, np.inf)
    tile, _, _ = unpacking.run(codes, scales, codebook, keys=keys, hardware_floats=True)
    np.testing.assert_array_equal(tile, expected)


def test_without_spare_memory_each_table_load_stalls():
    runs = []
    for has_spare in (True, False):
        unpacking = Unpacking("npu2", 4, 16, 64, has_spare=has_spare)
        codes, scales, codebook = unpacking.random_inputs()
        tile, run, _ = unpacking.run(codes, scales, codebook)
        np.testing.assert_array_equal(tile, decoded(codes, scales[:, :1], codebook))
        runs.append(run.derated_cycles)
    assert runs[1] - runs[0] == pytest.approx(16 * 64 / 4, rel=0.25)


@pytest.mark.parametrize(("target", "bits", "head"), [("npu1", 3, 1), ("npu2", 4, 0)])
def test_a_head_is_picked_from_several(target, bits, head):
    unpacking = Unpacking(target, bits, 16, 64, head=head)
    codes, scales, codebook = unpacking.random_inputs()
    tile, _, _ = unpacking.run(codes, scales, codebook)
    np.testing.assert_array_equal(tile, decoded(codes, scales[:, :1], codebook))


@pytest.mark.parametrize(
    ("target", "bits", "strip", "blocks"), [("npu1", 4, 4, 4), ("npu1", 3, 4, 1), ("npu2", 4, 8, 2)]
)
def test_a_share_leaves_the_other_columns_alone(target, bits, strip, blocks):
    for number, count in ((1, 2), (2, 4)):
        unpacking = Unpacking(target, bits, 16, 256, strip, blocks, share=(number, count))
        codes, scales, codebook = unpacking.random_inputs()
        expected = decoded(codes, scales[:, :blocks], codebook).astype(np.float32)
        expected[:, np.arange(256) * count // 256 != number] = np.nan
        tile, _, _ = unpacking.run(codes, scales, codebook)
        np.testing.assert_array_equal(tile.astype(np.float32), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"entries": 4}, "8 or 16 entries, not 4"),
        ({"entries": 8}, "the codes must be 16 rows of 24 bytes"),
        ({"head": 2}, "16 rows of 32 bytes, from byte 64 on"),
        ({"head": 1, "columns": 16, "bits": 3}, "aligned to 4 bytes"),
        ({"share": (0, 4)}, "64 columns do not make 4 shares"),
        ({"share": (2, 2)}, "share 2 of 2 is not whole blocks"),
        ({"share": (0, 2), "columns": 192, "blocks": 3}, "share 0 of 2 is not whole blocks"),
        ({"strip": 16}, "strips of 4 or 8 columns"),
        ({"rows": 6}, "a multiple of 4 rows"),
        ({"blocks": 4}, "64 columns do not make 4 blocks"),
        ({"blocks": 0}, "64 columns do not make 0 blocks"),
        ({"blocks": 2, "scales_per_row": 1}, "16 rows of at least 2"),
        ({"stack": 1024}, "needs 512 bytes of stack"),
    ],
)
def test_operands_that_disagree_are_refused(changes, message):
    fields = {name: value for name, value in changes.items() if name != "entries"}
    unpacking = Unpacking("npu1", 4, 16, 64)._replace(**fields)
    codes, scales, codebook = unpacking.random_inputs()
    with pytest.raises(Error, match=message):
        unpacking.run(codes, scales, codebook[: changes.get("entries")])
