"""Generated kernels give on the cores what their references give. `--slow` tries more seeds."""

import random

import pytest

from tests.language.generator import generate
from tests.language.running import assert_close, compiled, run

_ARRAYS = ((1, 1), (2, 1), (1, 2), (2, 2), (4, 1), (3, 2), (4, 4))
_SEEDS = [*range(1, 4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 100))]


@pytest.mark.parametrize("seed", _SEEDS)
def test_a_generated_kernel(seed):
    generated, chance = generate(seed), random.Random(seed)
    print(generated)
    kernel, array = generated.kernel(), chance.choice(_ARRAYS)
    target, shape = chance.choice(("npu1", "npu2")), "x".join(map(str, array))
    program = compiled(kernel, generated.draw(), target, array, array=shape)
    for sizes in ({}, generated.others(chance.choice((1, 5, 37)))):
        inputs = generated.draw(seed, **sizes)
        assert_close(run(*program, inputs, seed), kernel.reference(*inputs), tolerance=1e-4)
