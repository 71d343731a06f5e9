"""A mask that `transformers` builds from constants becomes bounds only if it is causal."""

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from tests.frontend.recognize.torch_modules import Modules, draw
from tests.frontend.test_attention import bounds_and_mask

LENGTH = 8


class Packed(nn.Module):
    """A new sequence starts wherever a position does not follow the last."""

    def __init__(self, positions):
        super().__init__()
        self.positions = positions

    def forward(self, q, k, v):
        index = torch.arange(LENGTH)
        positions = self.positions(index)
        sequences = (torch.diff(positions, prepend=positions[:1] - 1) != 1).cumsum(0)
        is_causal = positions[index[None]] <= positions[index[:, None]]
        is_same = sequences[index[None]] == sequences[index[:, None]]
        return scaled_dot_product_attention(q, k, v, is_causal & is_same)


CASES = {
    "one_sequence": (lambda index: index + 5, (None, 0, None)),
    "two_sequences": (lambda index: index - 4 * (index >= 4), (None, None, "memref<8x8xi8>")),
}


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    inputs = tuple(draw(1, LENGTH, 16) for _ in "qkv")
    cases = {name: (Packed(positions), inputs) for name, (positions, _) in CASES.items()}
    return Modules(cases, tmp_path_factory.mktemp("masks"))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_values_and_bounds(modules, name):
    rows, _ = modules.check(name, *(draw(1, LENGTH, 16) for _ in "qkv"))
    assert bounds_and_mask(modules.model, rows[-1]) == CASES[name][1]
