"""Attention kernels of every kind, on small arrays, against float64."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow import Error
from amdaie_passes.settings import ConnectionsWarning
from e2e.attentions import Attention, check, design, mean_error, run

KINDS = {
    "cross": ("npu1", Attention(40, 150, b=2, h=3)),
    "grouped": ("npu2", Attention(48, 48, 32, h=2, g=3, after=0)),
    "one key": ("npu2", Attention(5, 1, 32, result="f32")),
    "window": ("npu1", Attention(200, 200, 32, before=37, after=5)),
    "chunk after a prefix": ("npu1", Attention(24, 130, 32, g=2, after=0, from_end=True)),
    "decode": ("npu2", Attention(1, 333, 256, h=2, g=4)),
    "odd widths": ("npu1", Attention(20, 50, d=21, e=80)),
    "heads inside": ("npu1", Attention(32, 64, b=2, h=2, axes={"q": "bihgd", "k": "bjhd"})),
    "transposed": ("npu2", Attention(32, 64, 48, axes={"k": "bhdj", "v": "bhej", "o": "bhgei"})),
    "boolean mask": ("npu1", Attention(77, 77, 32, b=2, h=2, change="keep")),
    "bias in a window": (
        "npu2",
        Attention(70, 300, 32, g=2, before=90, after=200, change="add", axes={"mask": "gij"}),
    ),
    "padded keys": ("npu1", Attention(1, 500, b=2, g=4, change="keep", axes={"mask": "bj"})),
    "soft cap": ("npu2", Attention(32, 64, 32, scale=1.0, change="cap")),
    "negative scale": ("npu1", Attention(16, 40, 32, scale=-0.2)),
}


@pytest.mark.sampled
@pytest.mark.parametrize("kind", KINDS)
def test_kind(bench, kind):
    target, attention = KINDS[kind]
    run(bench, attention, target, (2, 2))


@pytest.mark.sampled
@pytest.mark.parametrize(
    "plan",
    [
        "teams=3 sharers=1",
        "teams=2 stages=2 sharers=1",
        "key_heads=2 sharers=2 query_heads=2",
        "stages=4 sharers=1 depth=1",
    ],
)
def test_every_way_to_split_it(bench, plan):
    attention = Attention(90, 90, 32, h=2, g=2, after=0)
    run(bench, attention, "npu1", (2, 4), plan=f"m=16 n=16 {plan}")


@pytest.mark.parametrize("queries", [32, 27])
def test_a_short_chunk_of_grouped_heads_reads_the_keys_once(bench, queries):
    attention = Attention(queries, 1024, 32, g=2, after=0, from_end=True)
    row = run(bench, attention, "npu1", (4, 1), plan="m=16 n=16")
    assert bench.counted(row, "ddr_bytes") < 1.1 * 2 * attention.inputs()[1].nbytes


def test_one_program_takes_any_lengths(bench):
    def sized(b, i, j):
        return Attention(i, j, 32, b=b, g=2, dynamic="bij", after=0, from_end=True)

    plan = "attention.m=16 attention.n=16 attention.stages=2"
    program = bench.compile(design([sized(1, 1, 1).kernel()], "npu1", (2, 2), plan=plan))
    for sizes in [(1, 33, 33), (2, 1, 200), (1, 70, 20), (3, 16, 0), (1, 0, 5), (1, 33, 33)]:
        check(bench, program, sized(*sizes))


@pytest.mark.parametrize("nan_if_empty", [False, True])
def test_rows_that_see_no_key(bench, nan_if_empty):
    attention = Attention(20, 70, 32, after=-2, change="keep", nan_if_empty=nan_if_empty)
    *inputs, mask = attention.inputs()
    mask[0, 2, 0], mask[0, 3, 1], mask[0, 9] = 1, 1, 0
    plan = "attention.n=16 attention.stages=2"
    program = bench.compile(design([attention.kernel()], "npu1", (1, 2), plan=plan))
    got = check(bench, program, attention, [*inputs, mask]).outputs[0].astype(np.float32)[0, 0, 0]
    is_empty = np.isnan(got).all(axis=1) if nan_if_empty else (got == 0).all(axis=1)
    assert np.flatnonzero(is_empty).tolist() == [0, 1, 9]


def test_logits_in_the_hundreds(bench, target):
    attention = Attention(32, 200)
    q, k, v = attention.inputs(spread=12)
    logits = attention.scale * q[0, 0, 0].astype(np.float32) @ k[0, 0].astype(np.float32).T
    assert logits.max() > 400
    program = bench.compile(
        design([attention.kernel()], target, (1, 2), plan="attention.stages=2"), target
    )
    check(bench, program, attention, [q, k, v], hardware_floats=True)


def test_fast_errs_by_less_than_four_percent(bench):
    attention = Attention(64, 1024)
    program = bench.compile(design([attention.kernel()], "npu2", (2, 2), precision="fast"), "npu2")
    inputs = attention.inputs()
    (got,) = bench.run(program, inputs, seeds=[1]).outputs
    # Above 1% shows that it did multiply in block floating point.
    assert 0.01 < mean_error(got, attention.reference(inputs)) < 0.04


def test_attentions_of_one_geometry_share_a_configuration(bench):
    attentions = {
        "causal": Attention(48, 48, 32, h=2, after=0),
        "cross": Attention(20, 100, 32, b=3),
        "decode": Attention(1, 70, 32, g=4),
        "wider": Attention(16, 16, 64),
    }
    kernels = [attention.kernel(name) for name, attention in attentions.items()]
    program = bench.compile(design(kernels, "npu1", (2, 2)))
    causal, cross, decode, wider = (
        check(bench, program, attention, function=name).report["dispatches"][0]["configuration"]
        for name, attention in attentions.items()
    )
    assert causal == cross == decode != wider


def test_a_mask_goes_as_packets_too(bench):
    row = run(bench, Attention(32, 128, 32, change="add"), "npu1", (2, 2), connections="packet")
    assert row["connections"] == "packet"


@pytest.mark.parametrize(
    ("attention", "reason"),
    [
        (Attention(32, 32, 32, after=0), "from wave to wave"),
        (Attention(4, 1500, 32), "no plan has waves so short"),
    ],
)
def test_packet_says_why_it_cannot_apply(bench, attention, reason):
    with pytest.warns(ConnectionsWarning, match=reason):
        row = run(bench, attention, "npu1", (1, 1), connections="packet")
    assert row["connections"] == "combine"


def test_too_wide_for_a_core(bench):
    with pytest.raises(Error, match="no plan for keys of width 2048"):
        bench.compile(design([Attention(4, 4, 2048).kernel()], "npu1"))


AFTER_A_MATMUL = """
!keys = tensor<2x19x12xbf16>
!values = tensor<2x19x20xbf16>
func.func @main(%x: tensor<2x21x16xbf16>, %w: tensor<2x16x60xbf16>) -> !values {
  %zero = arith.constant 0.0 : bf16
  %scale = arith.constant 0.25 : bf16
  %empty = tensor.empty() : tensor<2x21x60xbf16>
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : tensor<2x21x60xbf16>) -> tensor<2x21x60xbf16>
  %all = linalg.batch_matmul ins(%x, %w : tensor<2x21x16xbf16>, tensor<2x16x60xbf16>)
      outs(%zeros : tensor<2x21x60xbf16>) -> tensor<2x21x60xbf16>
  %q = tensor.extract_slice %all[0, 0, 0] [2, 19, 12] [1, 1, 1] : tensor<2x21x60xbf16> to !keys
  %k = tensor.extract_slice %all[0, 0, 16] [2, 19, 12] [1, 1, 1] : tensor<2x21x60xbf16> to !keys
  %v = tensor.extract_slice %all[0, 0, 32] [2, 19, 20] [1, 1, 1] : tensor<2x21x60xbf16> to !values
  %out = tensor.empty() : !values
  %result = iree_linalg_ext.attention <indexing_maps = [
      affine_map<(h, i, d, j, e) -> (h, i, d)>, affine_map<(h, i, d, j, e) -> (h, j, d)>,
      affine_map<(h, i, d, j, e) -> (h, j, e)>, affine_map<(h, i, d, j, e) -> ()>,
      affine_map<(h, i, d, j, e) -> (h, i, e)>]>
      ins(%q, %k, %v, %scale : !keys, !keys, !values, bf16) outs(%out : !values) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !values
  return %result : !values
}"""


def test_operands_from_another_kernel_are_read_in_place_whatever_lies_beside_them(bench):
    program = bench.compile(AFTER_A_MATMUL, array="2x2")
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 21, 16)), rng.normal(size=(2, 16, 60)) / 4
    results = []
    for beside in (0, np.nan, 1e15):
        x[:, 19:] = w[..., 12:16] = w[..., 28:32] = w[..., 52:] = beside
        results.append(bench.run(program, [x.astype(bfloat16), w.astype(bfloat16)], seeds=[]))
    q, _, k, _, v, _ = np.split(x[:, :19] @ w, [12, 16, 28, 32, 52], axis=-1)
    weights = np.exp(q @ k.swapaxes(1, 2) / 4)
    assert mean_error(results[0].outputs[0], weights / weights.sum(-1, keepdims=True) @ v) < 0.02
    assert len({each.outputs[0].tobytes() for each in results}) == 1
    assert results[0].report["submissions"] == 1
