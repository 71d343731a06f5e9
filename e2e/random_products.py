"""Seeded random products: shapes, types, transposes, tails and arrays."""

import random

from e2e.harness import npu_rows
from e2e.products import Product, Step

_SIZES = (1, 2, 3, 4, 7, 8, 16, 17, 31, 32, 48, 61, 64, 96, 100, 127, 128, 192, 256, 257, 384)
_ARRAYS = {"npu1": ("1x1", "2x2", "3x3", "4x1", "1x4"), "npu2": ("1x2", "2x3", "4x5", "3x8")}


def random_case(seed):
    """A product, and the options to compile it with."""
    rng = random.Random(seed)
    batch = rng.choice(["", "", "b"])
    a, b = (
        batch + rng.choice(["mk", "mk", "km"]),
        rng.choice([batch, batch, ""]) + rng.choice(["kn", "nk"]),
    )
    out = batch + rng.choice(["mn", "mn", "mn", "nm"])
    sizes = {index: rng.choice(_SIZES) for index in "mkn"} | {"b": rng.choice([2, 3, 4, 8])}

    element = rng.choice(["bf16", "bf16", "i8", "i8", "i16", "i32"])
    if element == "bf16":
        types, functions = ["bf16", "f32"], ["relu", "tanh", "erf", "silu"]
    else:
        types, functions = ["i8", "i16", "i32"], ["relu", "shift"]
    extents = [out, out, "n", "n", "m", "", "mn", batch + "n"]
    tail = [
        Step(rng.choice(["add", "add", "scale"]), rng.choice(extents), rng.choice(types))
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 4]))
    ]
    if rng.random() < 0.5:
        tail.insert(rng.randint(0, len(tail)), Step(rng.choice(functions)))
    dynamic = "".join(index for index in "bmkn" if rng.random() < 0.12)
    product = Product(f"{a},{b}->{out}", sizes, element, tuple(tail), rng.choice(types), dynamic)

    target = rng.choice(list(_ARRAYS))
    return product, {"target": target, "array": rng.choice([None, None, *_ARRAYS[target]])}


def check_case(bench, seed):
    product, options = random_case(seed)
    inputs = product.inputs(seed)
    result = bench.run(bench.compile(product.mlir(), **options), inputs, seeds=[seed + 1])
    product.check(inputs, result.outputs)
    # With K of 1 nothing is summed, and IREE sees an elementwise op.
    assert len(npu_rows(result.report)) == 1 or product.sizes["k"] == 1
