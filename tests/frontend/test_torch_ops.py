"""PyTorch's ops as an exporter writes them, undecomposed, against PyTorch in f64."""

import pytest
import torch
from iree.compiler.extras.fx_importer import FxImporter
from torch.nn import functional as F

from amdaie_flow import Error
from amdaie_flow.pytorch.tensors import to_numpy
from tests.frontend.numpy_npu import Model
from tests.frontend.test_inputs import message_for

torch.manual_seed(0)
INF = float("inf")
BYTES = torch.tensor([0, 1, 15, 16, 127, 128, 154, 255], dtype=torch.uint8)
INTEGERS = torch.tensor([-(2**31), -99, -1, 0, 1, 7, 99, 2**31 - 1], dtype=torch.int32)
IMAGE = torch.randn(1, 2, 24, 24) + 2
X, CHANNELS = torch.randn(2, 3, 6), torch.rand(2, 3) + 0.5
SPECIAL = torch.tensor([[-INF, -INF, -INF], [INF, 1, -0.0], [200, 201, -INF], [0, torch.nan, -1]])


def bitwise(u, i):
    shifts = torch.arange(-8, 48, 7)
    return (
        *(u >> 4, u << 3, u & 15, u | 3, u ^ 5, u >> 8, u << 9, u >> (u & 7), 1 << (u & 3)),
        *(i >> 4, i << 3, i >> 40, i & -2, i ^ -1, i | u, i >> shifts.int(), i << shifts.int()),
        *(torch.bitwise_right_shift(u, 4), torch.bitwise_and(7, i), (u > 9) ^ (i > 0)),
        (u > 9)[:, None] & (i > 0),
    )


def integers(u, i):
    return (
        *(u.abs(), u.sum(), u.max(), u.amin(0), u.argmax(), u.sort()[0], u // 16, u % 7),
        *(u.sum(dtype=torch.int8), torch.fmod(i, 7), (i >> 24) ** 3, (u > 100).diff()),
        *(u - 8, u * 3, u.to(torch.int8) - 8),
    )


def long_sums(x):
    rows, ids = x.flatten(2), torch.arange(576) % 2
    return (
        *(F.adaptive_avg_pool2d(x, 1), F.avg_pool2d(x, 23, 1, 1, count_include_pad=False)),
        *(x.mean((2, 3)), x.var((2, 3)), F.instance_norm(x), F.layer_norm(x, (24, 24))),
        *(rows[..., :300].cumsum(-1), rows.logsumexp(-1), rows.log_softmax(-1)),
        x[0, :, :2, 0].index_add(1, ids, rows[0], alpha=0.5),
    )


def more_sums(x):
    return (
        *(F.adaptive_avg_pool2d(x, (5, 1)), F.avg_pool1d(x.flatten(2), 500), x.std(), x.norm()),
        *(F.group_norm(x, 1), F.rms_norm(x, (24, 24)), F.batch_norm(x, None, None, training=True)),
    )


def norms(x, channels):
    a, b = channels
    return (
        *(F.instance_norm(x, weight=a), F.instance_norm(x, bias=b, eps=0.5), F.prelu(x, a)),
        F.instance_norm(x, a, b, b, a, use_input_stats=False),
        x.bfloat16().mean(1, dtype=torch.float32),
    )


def shapes(x):
    return (
        *(x.logsumexp((0, -1), keepdim=True), x.diff(n=2), x.diff(dim=1, prepend=x[:, :1])),
        *(F.pad(x, (2, 1), "circular"), F.pad(x, (3, 1), "reflect"), torch.vstack([x[0], x[1, 0]])),
        *(x @ x[0, 0], x[0, 0] @ x.transpose(1, 2), torch.inner(x, x[0])),
        torch.addmv(x[0, :, 0], x[0], x[1, 0], beta=2, alpha=3),
    )


def special_values(x):
    return (
        *(x.logsumexp(1), x.isfinite(), x[:3].signbit(), torch.copysign(x[2], x[:3])),
        *(torch.xlogy(x[3, :1], x), torch.addmv(x[3], x[1:, 2:].tanh(), x[1, 1:2], beta=0)),
    )


def attention(q, k):
    attend = F.scaled_dot_product_attention
    return (
        *(attend(q, k, k), attend(q, k[0, 0], k[0, 0]), attend(k, q, q[:1])),
        *(
            attend(q, k[:, :1], k[:, :1], is_causal=True),
            attend(q, k[:, :2], k[:, :2], enable_gqa=True),
        ),
    )


def exported(folder, function, inputs, dynamic_shapes=None):
    module = type("Wrapper", (torch.nn.Module,), {"forward": lambda _, *xs: function(*xs)})()
    program = torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes)
    (importer := FxImporter()).import_frozen_program(program)
    (path := folder / "model.mlir").write_text(str(importer.module))
    return path


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (bitwise, (BYTES, INTEGERS)),
        slow(long_sums, (IMAGE.bfloat16(),)),
        slow(long_sums, ((IMAGE + 150).half(),)),
        slow(more_sums, (IMAGE.bfloat16(),)),
        slow(integers, (BYTES, INTEGERS)),
        slow(norms, (X, CHANNELS)),
        slow(shapes, (X,)),
        slow(special_values, (SPECIAL,)),
    ],
)
def test_ops(tmp_path, function, inputs):
    outputs, _ = Model(exported(tmp_path, function, inputs)).run("main", *map(to_numpy, inputs))
    wide = function(*(each.double() if each.is_floating_point() else each for each in inputs))
    for place, (got, want) in enumerate(zip(outputs, wide, strict=True)):
        rounding = {"bfloat16": 2**-8, "float16": 2**-11, "float32": 1e-5}.get(got.dtype.name, 0)
        torch.testing.assert_close(
            torch.tensor(got.astype(float)),
            want.double(),
            rtol=1.02 * rounding,
            atol=1e-5,
            equal_nan=True,
            msg=lambda cause, place=place: f"result {place}: {cause}",
        )


@pytest.mark.parametrize("is_dynamic", [False, slow(True)])
def test_attention_broadcasts_its_batches(tmp_path, is_dynamic):
    inputs = torch.randn(2, 4, 5, 8).bfloat16(), torch.randn(1, 4, 7, 8).bfloat16()
    sizes = [({0: torch.export.Dim.DYNAMIC}, None)] if is_dynamic else None
    model = Model(exported(tmp_path, attention, inputs, sizes))
    outputs, rows = model.run("main", *map(to_numpy, inputs))
    for got, want in zip(outputs, attention(*(x.double() for x in inputs)), strict=True):
        torch.testing.assert_close(torch.tensor(got.astype(float)), want, rtol=0, atol=0.02)
    assert [row.kind for row in rows if row.macs] == ["attention"] * len(outputs)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: x.lgamma(), "lgamma"),
        (lambda x: F.fold(x, (3, 4), (1, 3), stride=(1, 1)), "col2im"),
        (lambda x: x.kthvalue(2)[0], "kthvalue"),
    ],
)
def test_a_failure_names_the_users_op(tmp_path, function, name):
    assert f"'torch.aten.{name}'" in message_for(exported(tmp_path, function, (X,)))


def test_a_reshape_of_dynamic_sizes_that_do_not_divide_is_refused(tmp_path):
    (path := tmp_path / "model.mlir").write_text("""
      func.func @main(%x: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,2],f32> {
        %any = torch.constant.int -1
        %two = torch.constant.int 2
        %sizes = torch.prim.ListConstruct %any, %two : (!torch.int, !torch.int) -> !torch.list<int>
        %y = torch.aten.view %x, %sizes
          : !torch.vtensor<[?,?],f32>, !torch.list<int> -> !torch.vtensor<[?,2],f32>
        return %y : !torch.vtensor<[?,2],f32>
      }""")
    model, x = Model(path), X[0].numpy()
    assert model.run("main", x)[0][0].tolist() == x.reshape(-1, 2).tolist()
    with pytest.raises(Error, match="do not fit a reshape"):
        model.run("main", x[:, :5].copy())


MIXED_BATCH = """
!a = !torch.vtensor<[3,?,4,6],bf16>
!b = !torch.vtensor<[3,2,6,5],bf16>
!y = !torch.vtensor<[3,2,4,5],bf16>
func.func @main(%a: !a, %b: !b) -> !y {
  %y = torch.aten.matmul %a, %b : !a, !b -> !y
  return %y : !y
}"""


def test_a_size_of_a_matmuls_batch_may_be_dynamic_in_one_operand(tmp_path):
    (path := tmp_path / "model.mlir").write_text(MIXED_BATCH)
    a, b = (torch.randint(-4, 5, (3, 2, *shape)).bfloat16() for shape in [(4, 6), (6, 5)])
    (got,), rows = Model(path).run("main", to_numpy(a), to_numpy(b))
    assert (got == to_numpy(a @ b)).all()
    assert [row.placement for row in rows if row.macs] == ["npu"]
