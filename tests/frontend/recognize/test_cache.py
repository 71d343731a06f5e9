"""The array appends to a KV cache, and attention reads it only as far as the position."""

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from amdaie_flow import Error
from tests.frontend.recognize.torch_modules import Modules, draw

HEADS, WIDTH, CONTEXT = 2, 16, 12


def by_index(cache, at, new):
    cache[:, :, at] = new


def by_copy(cache, at, new):
    cache.index_copy_(2, at, new)


def by_sum(cache, at, new):
    cache[:, :, at] += new


def by_every_other(cache, at, new):
    cache[:, :, 2 * at - at[0]] = new


def backwards(cache, at, new):
    cache[:, :, at.flip(0)] = new


def causal(keys, at):
    return keys <= at


def finite(keys, at):
    return torch.where(keys <= at, 0, torch.finfo(torch.bfloat16).min).bfloat16()


class Step(nn.Module):
    def __init__(self, store, mask):
        super().__init__()
        self.store, self.mask = store, mask
        self.projections = nn.ModuleList(nn.Linear(32, HEADS * WIDTH) for _ in range(3))
        for name in ("keys", "values"):
            self.register_buffer(name, torch.randn(1, HEADS, CONTEXT, WIDTH))

    def heads(self, x):
        return (each(x).view(1, -1, HEADS, WIDTH).transpose(1, 2) for each in self.projections)

    def forward(self, x, position):
        (q, k, v), at = self.heads(x), position + torch.arange(x.shape[0])
        self.store(self.keys, at, k)
        self.store(self.values, at, v)
        mask = self.mask(torch.arange(CONTEXT), at[:, None])
        mask = mask.to(q.dtype) if mask.is_floating_point() else mask
        return scaled_dot_product_attention(q, self.keys, self.values, mask)


class Growing(Step):
    def forward(self, x, keys, values):
        q, k, v = self.heads(x)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        return scaled_dot_product_attention(q, keys, values), keys, values


class Scattered(Step):
    """Each position is data, so they need not follow each other."""

    def forward(self, x, at):
        q, k, v = self.heads(x)
        self.keys[:, :, at], self.values[:, :, at] = k, v
        mask = torch.arange(CONTEXT) <= at[:, None]
        return scaled_dot_product_attention(q, self.keys, self.values, mask)


class Stacked(Step):
    """One buffer holds the keys and the values."""

    def __init__(self):
        super().__init__(None, None)
        self.register_buffer("both", torch.randn(2, 1, HEADS, CONTEXT, WIDTH))

    def forward(self, x, at):
        q, self.both[0, :, :, at], self.both[1, :, :, at] = self.heads(x)
        mask = torch.arange(CONTEXT) <= at[:, None]
        return scaled_dot_product_attention(q, self.both[0], self.both[1], mask)


# The store, the mask, the number of tokens, and how many keys are read past the last token's.
APPENDS = {
    "indexed": (by_index, causal, 1, 0),
    "index_copy": (by_copy, causal, 1, 0),
    "chunk": (by_copy, causal, 3, 0),
    "strict": (by_index, lambda keys, at: keys < at, 3, -1),
    "ahead": (by_index, lambda keys, at: keys <= at + 2, 3, 2),
    "window": (by_index, lambda keys, at: (keys <= at) & (keys > at - 3), 1, 0),
    "chunk_window": (by_index, lambda keys, at: (keys <= at) & (keys > at - 3), 3, 0),
    "finite": (by_index, finite, 3, 0),
}
NEAR_MISSES = {
    "summed": (by_sum, causal, 1),
    "every_other": (by_every_other, causal, 3),
    "backwards": (backwards, causal, 3),
    "later_keys": (by_index, lambda keys, at: keys >= at, 1),
    "twice_as_far": (by_index, lambda keys, at: keys <= 2 * at, 3),
    "with_the_last": (by_index, lambda keys, at: (keys <= at) | (keys == CONTEXT - 1), 1),
}


def step(store, mask, count, *_):
    return Step(store, mask).bfloat16(), (draw(count, 32), torch.tensor(0))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    torch.manual_seed(0)
    cases = {name: step(*APPENDS[name]) for name in ("indexed", "chunk")}
    return Modules(cases, tmp_path_factory.mktemp("usual"))


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    torch.manual_seed(0)
    cases = {name: step(*case) for name, case in (APPENDS | NEAR_MISSES).items()}
    past = {2: torch.export.Dim("past")}
    inputs = draw(1, 32), draw(1, HEADS, 5, WIDTH), draw(1, HEADS, 5, WIDTH)
    cases["growing"] = Growing(None, None).bfloat16(), inputs, (None, past, past)
    cases["scattered"] = Scattered(None, None).bfloat16(), (draw(3, 32), torch.tensor([0, 1, 2]))
    cases["stacked"] = Stacked().bfloat16(), (draw(1, 32), torch.tensor([0]))
    tokens = {0: torch.export.Dim("tokens", max=CONTEXT)}
    cases["any_chunk"] = Step(by_copy, causal).bfloat16(), cases["chunk"][1], (tokens, None)
    return Modules(cases, tmp_path_factory.mktemp("cache"))


@pytest.mark.slow
@pytest.mark.parametrize("name", APPENDS)
def test_the_array_appends_and_reads_no_further(modules, name):
    *_, count, beyond = APPENDS[name]
    for position in (1, 4, CONTEXT - count):
        rows, letters = modules.check(name, draw(count, 32), torch.tensor(position))
        assert letters.replace("c", "") == "MRRA"
        keys = min(position + count + beyond, CONTEXT)
        assert [row.macs for row in rows if row.kind == "attention"] == [
            HEADS * count * keys * 2 * WIDTH
        ]


@pytest.mark.parametrize("name", ["indexed", "chunk"])
def test_a_boolean_mask_is_never_made(usual, name):
    rows, letters = usual.check(name, draw(APPENDS[name][2], 32), torch.tensor(2))
    assert (letters, len(usual.model.argument_types(rows[-1]))) == ("MRRA", 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["indexed", "finite"])
def test_a_negative_position_counts_from_the_end(modules, name):
    for position in (-4, CONTEXT - 3):
        modules.check(name, draw(APPENDS[name][2], 32), torch.tensor(position))


@pytest.mark.parametrize("position", [CONTEXT - 2, CONTEXT, -CONTEXT - 1, 2**63 - 1])
def test_a_position_past_the_cache_writes_nothing(usual, position):
    with pytest.raises(Error, match="is the cache full"):
        usual.check("chunk", draw(3, 32), torch.tensor(position))
    usual.check("chunk", draw(3, 32), torch.tensor(CONTEXT - 3))


@pytest.mark.slow
@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_keeps_its_values(modules, name):
    for position in (1, 4):
        modules.check(name, draw(NEAR_MISSES[name][2], 32), torch.tensor(position))


@pytest.mark.slow
@pytest.mark.parametrize("past", [2, 7])
def test_a_returned_concatenation(modules, past):
    caches = (draw(1, HEADS, past, WIDTH) for _ in range(2))
    assert modules.check("growing", draw(1, 32), *caches)[1].replace("c", "") == "MRRA"


@pytest.mark.slow
def test_a_few_positions_may_lie_anywhere(modules):
    for positions in ([2, 3, 4], [9, 0, -5]):
        _, letters = modules.check("scattered", draw(3, 32), torch.tensor(positions))
        assert letters.replace("c", "") == "MRRRRRRA"


@pytest.mark.slow
def test_a_part_of_a_buffer_is_not_written_back_whole(modules):
    for position in (1, 5):
        rows, _ = modules.check("stacked", draw(1, 32), torch.tensor([position]))
        results = [modules.model.argument_types(x)[-1] for x in rows if x.kind == "rowwise"]
        assert results == ["memref<2x16xbf16, strided<[192, 1], offset: ?>>"] * 2


@pytest.mark.slow
def test_a_chunk_may_have_any_length(modules):
    for count, position in ((2, 0), (5, 2)):
        assert modules.check("any_chunk", draw(count, 32), torch.tensor(position))[1] == "MRRA"
