"""Ops that IREE lacks or gets wrong need nothing from the user. Each group is one compile."""

import pytest
import torch
from torch.nn import functional as F

import amdaie_flow

torch.manual_seed(0)
X, M, IDS = torch.randn(1, 2, 8, 8), torch.randn(8, 8), torch.randint(0, 8, (8,))
GAPS = torch.tensor([[1, 3, torch.nan, 2, 0], [2, 2, -1, 2, 5]])


def common(x, m, ids, gaps):
    return (
        *(x.roll(1, -1), F.pad(x, (-1, 2)), torch.eye(8) + m, m.abs().log10(), m.erfc()),
        *(F.interpolate(x, size=5, mode="nearest-exact"), gaps / 10 > 0.1),
    )


def orders(x, m, ids, gaps):
    return (
        *(*gaps.cummax(1), *m.cummin(0), *m.kthvalue(3, 0), m.median(), gaps.median(1)[0]),
        *(torch.searchsorted(m.sort()[0], m), torch.searchsorted(ids.sort()[0], ids, right=True)),
    )


def scatters(x, m, ids, gaps):
    table, starts = ids.expand(8, 8), torch.tensor([0, 3, 3])
    return (
        m.scatter_reduce(-1, table, m.T, "amax"),
        m.scatter_reduce(-2, table, m.T, "mean", include_self=False),
        *(F.embedding_bag(ids.view(2, 4), m, padding_idx=3), m.diagonal_scatter(m[0])),
        F.embedding_bag(ids, m, starts, mode="sum", per_sample_weights=m[0]),
    )


def images(x, m, ids, gaps):
    return (
        F.interpolate(x, (5, 3), mode="bilinear", antialias=True),
        F.interpolate(x, scale_factor=(0.7, 1.5), mode="bicubic", antialias=True),
        F.interpolate(x, 5, mode="bilinear", antialias=True, align_corners=True),
        F.adaptive_avg_pool3d(x.view(1, 4, 4, 8), (3, 2, 3)),
        *F.adaptive_max_pool2d(x, (3, 5), return_indices=True),
        *(F.adaptive_avg_pool2d(x, 3), F.rrelu(m), torch.empty_like(x).fill_(1) + m),
    )


def lengths(x, m, ids, gaps):
    huge = m * 1e30
    return torch.cdist(m, x[0]), F.pdist(m, 1), torch.hypot(huge, huge.T), torch.hypot(gaps, gaps)


def spectra(x, m, ids, gaps):
    fft, z = torch.fft, torch.complex(m, m.T)
    return (
        *(fft.rfft(m, norm="ortho").abs(), fft.irfft(z, 7, 0), fft.irfft2(z), fft.ifft2(x).real),
        *(z.angle(), z.conj().resolve_conj().imag),
        torch.stft(x.flatten(), 16, window=torch.hann_window(16), return_complex=True).abs(),
    )


def compiled(function):
    model = type("Model", (torch.nn.Module,), {"forward": lambda _, *xs: function(*xs)})()
    return amdaie_flow.compile(model, example_inputs=(X, M, IDS, GAPS), target="npu1")


SLOW = (orders, scatters, images, lengths, spectra)


@pytest.mark.filterwarnings("ignore:.*precision")
@pytest.mark.parametrize(
    "function", [common, *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)]
)
def test_results_are_those_of_pytorch(function):
    got, want = compiled(function)(X, M, IDS, GAPS), function(X, M, IDS, GAPS)
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4, equal_nan=True)


def test_an_op_with_a_side_effect_is_named():
    with pytest.raises(amdaie_flow.Error, match=r"_linalg_check_errors.* has a side effect"):
        compiled(lambda x, m, ids, gaps: torch.linalg.inv(m))
