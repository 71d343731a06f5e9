"""Hypothesis strategies for whole programs, each of which can check itself against NumPy.

A program's `repr` is Python, so one that fails can become an `@example`.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from amdaie_flow.options import CONNECTIONS
from amdaie_passes.settings import ConnectionsWarning
from e2e.attentions import Attention, design
from e2e.chains import chains
from e2e.convolutions import Network, networks
from e2e.graphs import SPELLINGS, SpelledAttention, saved
from e2e.harness import npu_rows, relative_error
from e2e.prefills import Prefill, calling_module
from e2e.products import Product, Step
from e2e.projections import Projection
from e2e.quantised import Linear
from e2e.rows import Rows, layer_norm, mean, rms_norm, softmax
from tests.codegen.weights import Quantised

SETTINGS = settings(
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # A step of shrinking would cost a compile.
    suppress_health_check=list(HealthCheck),
)

_SIZES = (16, 1, 2, 3, 4, 7, 8, 17, 31, 32, 48, 61, 64, 96, 100, 127, 128, 192, 257)
_SMALL_ARRAYS = ((1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (1, 4), (4, 1), (2, 3), (3, 2))
_LARGE_ARRAYS = {"npu1": ((3, 3), (4, 4)), "npu2": ((2, 5), (4, 8))}
_ATTENTION_TOLERANCE = {"bf16": 2**-6, "bfp16": 2**-3}
"""Of the largest result, by the type in which scores and weights are multiplied."""


@dataclass(frozen=True)
class Build:
    target: str
    array: tuple[int, int]
    precision: str = "exact"
    connections: str = "auto"

    @property
    def uses_bfp16(self):
        return (self.target, self.precision) == ("npu2", "fast")

    @property
    def attention_tolerance(self):
        return _ATTENTION_TOLERANCE["bfp16" if self.uses_bfp16 else "bf16"]

    def compile(self, bench, model):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConnectionsWarning)
            return bench.compile(model, **vars(self) | {"array": "x".join(map(str, self.array))})


@dataclass(frozen=True)
class Products:
    """A function for each product. Those of one type may share a configuration."""

    build: Build
    products: tuple[Product, ...]
    other_size: int = 5
    """What the dynamic sizes are in a second call."""

    def check(self, bench):
        products = [replace(each, name=f"f{i}") for i, each in enumerate(self.products)]
        program = self.build.compile(bench, "".join(each.mlir() for each in products))
        calls = [(each, {}) for each in products]
        calls += [(each, dict.fromkeys(each.dynamic, self.other_size)) for each in products]
        for seed, (product, sizes) in enumerate(calls):
            inputs = product.inputs(seed, **sizes)
            if self.build.precision == "fast":
                inputs[:2] = map(_exact_in_bfp16, inputs[:2])
            result = program.run(product.name, inputs, device=bench.device, seed=seed)
            product.check(inputs, result.outputs)
            # With K of 1 nothing is summed, and IREE sees an elementwise op.
            if 0 not in sizes.values() and max(product.sizes[k] for k in _summed(product)) > 1:
                assert len(npu_rows(result.report)) == 1


@dataclass(frozen=True)
class Attentions:
    build: Build
    attentions: tuple[Attention, ...]
    other_size: int = 5

    def check(self, bench):
        kernels = [each.kernel(f"f{i}") for i, each in enumerate(self.attentions)]
        program = self.build.compile(bench, design(kernels, self.build.target, self.build.array))
        calls = list(zip(program.functions, self.attentions, strict=True))
        calls += [
            (name, replace(each, **dict.fromkeys(each.dynamic, self.other_size)))
            for name, each in calls
        ]
        for seed, (name, attention) in enumerate(calls):
            inputs = attention.inputs(seed=seed)
            (got,) = program.run(name, inputs, device=bench.device, seed=seed).outputs
            want = attention.reference(inputs)
            np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
            error = relative_error(got[~np.isnan(want)], want[~np.isnan(want)])
            assert error <= self.build.attention_tolerance


@dataclass(frozen=True)
class Graph:
    """Attention that the front end has to find."""

    build: Build
    attention: SpelledAttention

    def check(self, bench):
        path = saved(bench.folder, self.attention.model())
        inputs, want = self.attention.draw()
        result = self.build.compile(bench, path).run("main", inputs, device=bench.device, seed=1)
        assert relative_error(result.outputs[0], want) <= self.build.attention_tolerance
        assert [row["kind"] for row in npu_rows(result.report)] == ["attention"]


@dataclass(frozen=True)
class Paged:
    build: Build
    prefill: Prefill
    interleaved: bool = False

    def check(self, bench):
        arguments, want = self.prefill.draw()
        text, inputs = calling_module(arguments, self.prefill.scale, self.interleaved)
        result = self.build.compile(bench, text).run("main", inputs, device=bench.device, seed=1)
        assert relative_error(result.outputs[0], want) <= self.build.attention_tolerance


@dataclass(frozen=True)
class RowKernels:
    build: Build
    kernels: tuple[Rows, ...]
    other_size: int = 5

    def check(self, bench):
        kernels = [replace(each, name=f"f{i}") for i, each in enumerate(self.kernels)]
        text = design([each.mlir() for each in kernels], self.build.target, self.build.array)
        program = self.build.compile(bench, text)
        calls = [(*pair, {}) for pair in zip(program.functions, kernels, strict=True)]
        calls += [(f, each, dict.fromkeys(each.dynamic, self.other_size)) for f, each, _ in calls]
        for seed, (name, kernel, sizes) in enumerate(calls):
            inputs = kernel.draw(seed, **sizes)
            kernel.check(inputs, program.run(name, inputs, device=bench.device, seed=seed).outputs)


@dataclass(frozen=True)
class Tokens:
    """The kernels of a step of decode, called in any order on whatever the last one left."""

    build: Build
    kernels: tuple[Projection | Rows | Attention, ...]
    order: tuple[int, ...]

    def check(self, bench):
        texts = [
            each.kernel(f"f{i}")
            if isinstance(each, Attention)
            else replace(each, name=f"f{i}").mlir()
            for i, each in enumerate(self.kernels)
        ]
        program = self.build.compile(bench, design(texts, self.build.target, self.build.array))
        assert len({row["configuration"] for row in npu_rows(program.report)}) < len(texts)
        for seed, index in enumerate((*range(len(texts)), *self.order)):
            kernel = self.kernels[index % len(texts)]
            if isinstance(kernel, Attention) and kernel.dynamic:
                kernel = replace(kernel, j=kernel.j * (seed % 4 + 1) // 3)
            inputs = kernel.draw(seed)
            name = f"f{index % len(texts)}"
            kernel.check(inputs, program.run(name, inputs, device=bench.device, seed=seed).outputs)


@dataclass(frozen=True)
class Weights:
    """With `beside`, a linear layer of one row takes the decode wiring."""

    build: Build
    linear: Linear
    beside: tuple[Rows, ...] = ()

    def check(self, bench):
        texts = [
            replace(each, name=f"f{i}").mlir() for i, each in enumerate((self.linear, *self.beside))
        ]
        build = self.build
        text = design(texts, build.target, build.array, precision=build.precision)
        program, inputs = build.compile(bench, text), self.linear.draw()
        result = program.run(program.functions[0], inputs, device=bench.device, seed=1)
        self.linear.check(inputs, result.outputs, *[0.08] * build.uses_bfp16)


@dataclass(frozen=True)
class Convolutions:
    build: Build
    network: Network

    def check(self, bench):
        self.network.check(bench, self.build.compile(bench, self.network.mlir()))


def _summed(product):
    return set(product.spec) - set(product.out + ",->")


def _exact_in_bfp16(factor):
    """Seven bits under one exponent, so that `fast` is held to the tolerances of `exact`."""
    if factor.dtype.kind == "i":
        return factor
    values = factor.astype(np.float64)
    _, exponent = np.frexp(np.nanmax(np.abs(values), initial=0))
    return np.ldexp(np.trunc(np.ldexp(values, 7 - exponent)), exponent - 7).astype(factor.dtype)


def _any_of(*choices):
    """Repeat a choice to make it likelier."""
    return st.sampled_from(choices)


def _seldom(strategy, usual):
    return _any_of(False, False, True).flatmap(lambda rare: strategy if rare else st.just(usual))


def _orders(indices):
    return _seldom(st.permutations(indices).map("".join), indices)


def _subsets(indices):
    keeps = st.tuples(*(_any_of("", index) for index in indices))
    return keeps.map("".join)


@st.composite
def _builds(draw):
    target = draw(_any_of("npu1", "npu2"))
    array = draw(_any_of(*_SMALL_ARRAYS, *_SMALL_ARRAYS, *_LARGE_ARRAYS[target]))
    precision = draw(_any_of("exact", "exact", "fast"))
    return Build(target, array, precision, draw(_any_of(*CONNECTIONS)))


@st.composite
def _specs(draw):
    """`b` is a batch, and `l`, `j` and `o` are a second M, K and N."""
    batch = draw(_any_of("", "", "b"))
    m = draw(_any_of(*["m"] * 6, "lm", ""))
    k = draw(_any_of(*["k"] * 7, "jk"))
    n = draw(_any_of(*["n"] * 6, "on", ""))
    lhs, rhs = batch + m + k, draw(_any_of(batch, batch, "")) + draw(_any_of(k + n, n + k))
    return f"{draw(_orders(lhs))},{draw(_orders(rhs))}->{draw(_orders(batch + m + n))}"


@st.composite
def _products(draw, spec, element):
    indices, out = sorted(set(spec) - set(",->")), spec.partition("->")[2]
    sizes = {i: draw(_any_of(*_SIZES) if i in "mkn" else _any_of(2, 1, 3, 4)) for i in indices}
    if element.startswith("i"):
        types, functions = _any_of("i32", "i16", "i8"), _any_of("relu", "shift")
    else:
        types, functions = _any_of("f32", "bf16"), _any_of("relu", "tanh", "erf", "silu")
    extents = st.one_of(st.just(out), st.just(out[-1:]), _subsets(out).flatmap(_orders))
    extra = st.builds(Step, _any_of("add", "add", "scale"), extents, types)
    epilogue = [draw(extra) for _ in range(draw(_any_of(1, 0, 0, 1, 2, 3, 4, 5)))]
    if draw(st.booleans()):
        epilogue.insert(draw(st.integers(0, len(epilogue))), Step(draw(functions)))
    dynamic = draw(_seldom(_subsets(indices), ""))
    product = Product(spec, sizes, element, tuple(epilogue), draw(types), dynamic)
    sliceable = _any_of(*(i for i, (axes, _) in enumerate(product.operands) if axes))
    margins = st.tuples(_any_of(1, 0, 2, 3, 4, 16), _any_of(0, 1, 2, 3, 16))
    return replace(product, margins=draw(_seldom(st.dictionaries(sliceable, margins), {})))


@st.composite
def product_programs(draw):
    build = draw(_builds())
    rounded = ["f32", "f16"] if build.precision == "fast" else []
    element, spec = (
        draw(_any_of("bf16", "bf16", "i8", "i8", "i16", "i32", *rounded)),
        draw(_specs()),
    )
    products = [
        draw(_products(draw(_seldom(_specs(), spec)), element))
        for _ in range(draw(_any_of(1, 1, 1, 2, 2, 3)))
    ]
    return Products(build, tuple(products), draw(_any_of(5, 0, 1, 16)))


@st.composite
def _attentions(draw, width):
    usual = Attention(1, 1).axes
    axes = {operand: draw(_orders(usual[operand])) for operand in "qkvo"}
    change = draw(_seldom(_any_of("keep", "add", "cap"), None))
    axes["mask"] = draw(_subsets("bhgij").flatmap(_orders))
    return Attention(
        i=draw(_any_of(16, 1, 1, 3, 33, 64, 100)),
        j=draw(_any_of(16, 1, 5, 64, 77, 130, 256)),
        d=width,
        e=draw(_seldom(_any_of(7, 32, 48, 128), width)),
        b=draw(_any_of(1, 1, 2)),
        h=draw(_any_of(1, 2, 3)),
        g=draw(_any_of(1, 1, 2, 4)),
        axes=axes,
        dynamic=draw(_seldom(_subsets("bhgij"), "")),
        before=draw(_seldom(_any_of(0, 17, 70), None)),
        after=draw(_any_of(None, None, 0, 0, 5, -3)),
        from_end=draw(st.booleans()),
        change=change,
        nan_if_empty=draw(_seldom(st.booleans(), False)),
        result=draw(_any_of("bf16", "f32")),
    )


@st.composite
def attention_programs(draw):
    width = draw(_any_of(32, 8, 20, 33, 64, 64, 80, 128, 256))
    attentions = [draw(_attentions(width)) for _ in range(draw(_any_of(1, 1, 1, 2)))]
    return Attentions(draw(_builds()), tuple(attentions), draw(_any_of(5, 0, 1, 2)))


def spelled_attentions():
    return st.builds(
        SpelledAttention,
        b=_any_of(2, 1, 3),
        i=_any_of(9, 1, 40),
        j=_any_of(12, 2, 70),
        key_heads=_any_of(2, 1, 3),
        group=_any_of(1, 1, 2, 3),
        width=_any_of(32, 20, 64),
        dynamic=_any_of("bij", "", "ij") | _subsets("bij"),
        **{field: _any_of(*choices) for field, choices in SPELLINGS.items()},
    )


def graph_programs():
    """Their f32 runs on the NPU only under `fast`."""
    builds = _builds().map(lambda build: replace(build, precision="fast"))
    return st.builds(Graph, builds, spelled_attentions())


@st.composite
def paged_programs(draw):
    sequences = st.tuples(_any_of(16, 1, 5, 37, 70), _any_of(40, 0, 1, 16, 65, 200, 600))
    chunks, prefixes = zip(*draw(st.lists(sequences, min_size=1, max_size=3)), strict=True)
    key_heads, width = draw(_any_of(1, 2, 3)), draw(_any_of(64, 64, 128, 256))
    prefill = Prefill(
        chunks,
        prefixes,
        query_heads=key_heads * draw(_any_of(1, 2, 4)),
        key_heads=key_heads,
        width=width,
        page_size=draw(_any_of(16, 32, 48, 128)),
        bits=draw(st.tuples(*[_any_of(4, 3)] * 2)),
        blocks=draw(st.tuples(*[_any_of(1, width // 64)] * 2)),
        scale=draw(_seldom(_any_of(0.05, -0.1), None)),
    )
    return Paged(replace(draw(_builds()), connections="auto"), prefill, draw(st.booleans()))


@st.composite
def _formulas(draw, values, width, depth):
    """No op here magnifies an error much, so one tolerance serves all formulas."""
    if depth == 0:
        return draw(st.integers(0, values - 1))
    x, y = (draw(_formulas(values, width, less)) for less in (depth - 1, 0))
    reductions = [rms_norm(x, width), softmax(("tanh", x)), ("add", y, mean(x, width))]
    reductions += [("mul", y, ("max", x)), ("add", layer_norm(0, width), x)]
    return draw(_any_of(*reductions, ("add", x, y), ("mul", x, y), ("larger", x, y), ("abs", x)))


@st.composite
def _row_kernels(draw):
    loops = draw(_any_of("t", "t", "th", "bth", ""))
    width = draw(_any_of(64, 2, 7, 8, 10, 16, 48, 77, 96, 100, 384, 576, 1000))
    width = draw(_seldom(_any_of(4096, 9001), width)) if len(loops) < 2 else width
    counts = {"t": _any_of(*_SIZES[: 6 if width > 1000 else 13]), "h": _any_of(3, 1, 2)}
    sizes = {loop: draw(counts.get(loop, st.just(2))) for loop in loops} | {"c": width}

    def operand(rows, row):
        parts = draw(_seldom(_any_of("2c", "c2"), "c")) if row else ""
        return f"{draw(_any_of('bf16', 'bf16', 'f32'))} {draw(_orders(rows))}{parts}"

    inputs = [operand(loops, True)]
    for _ in range(draw(_any_of(0, 1, 2, 3))):
        inputs.append(operand(draw(_subsets(loops)), draw(_any_of(True, True, False))))
    outputs = [operand(loops, True) for _ in range(draw(_any_of(1, 1, 2)))]
    values, results = (
        len(side) + sum("2" in each[3:] for each in side) for side in (inputs, outputs)
    )
    formulas = [draw(_formulas(values, width, draw(_any_of(1, 0, 2)))) for _ in range(results)]
    for value in range(values):  # A design takes only the arguments that it reads.
        formulas[0] = "add", formulas[0], value
    dynamic = draw(_seldom(_subsets(loops), ""))
    return Rows(sizes, tuple(inputs), tuple(outputs), tuple(formulas), dynamic)


def row_programs():
    kernels = st.lists(_row_kernels(), min_size=1, max_size=2).map(tuple)
    return st.builds(RowKernels, _builds(), kernels, _any_of(5, 0, 1, 2))


@st.composite
def _projections(draw):
    addends = _any_of("bf16 mn", "bf16 n", "f32 n", "f32 ")
    return Projection(
        k=draw(_any_of(128, 1, 33, 64, 100, 192, 576, 1000)),
        n=draw(_any_of(64, 1, 15, 16, 48, 130, 320, 2100)),
        addends=tuple(draw(st.lists(addends, max_size=3))),
        results=draw(_any_of(("bf16",), ("f32",), ("f32", "bf16"))),
        weights=draw(_seldom(st.just("kn"), "nk")),
    )


@st.composite
def _cache_attentions(draw):
    window = draw(_seldom(_any_of(0, 20, 100), None))
    return Attention(
        i=1,
        j=draw(_any_of(70, 1, 2, 16, 64, 257, 1500)),
        d=draw(_any_of(64, 64, 16, 80, 96, 128)),
        h=draw(_any_of(3, 1, 2, 5, 12)),
        g=draw(_any_of(3, 1, 2, 7, 16)),
        axes=draw(_any_of({}, {"mask": "bhgij"}, {"k": "bjhd", "v": "bjhe"})),
        dynamic=draw(_any_of("j", "")),
        before=window,
        from_end=window is not None,
        change=draw(_seldom(_any_of("keep", "add", "cap"), None)),
        nan_if_empty=draw(st.booleans()),
        result=draw(_any_of("bf16", "f32")),
    )


@st.composite
def token_programs(draw):
    target = draw(_any_of("npu1", "npu2"))
    array = draw(_any_of((2, 1), (2, 2), (4, 1), (4, 2), (3, 3), *_LARGE_ARRAYS[target]))
    rows = _row_kernels().map(lambda kernel: replace(kernel, dynamic=""))
    kernels = (
        *draw(st.lists(_projections(), min_size=1, max_size=2)),
        draw(_cache_attentions()),
        *draw(st.lists(rows, max_size=2)),
    )
    order = draw(st.lists(st.integers(0, len(kernels) - 1), min_size=3, max_size=3))
    return Tokens(Build(target, array), kernels, tuple(order))


@st.composite
def weight_programs(draw):
    bits, outputs, depth = (
        draw(_any_of(4, 4, 8)),
        draw(st.integers(1, 300)),
        draw(st.integers(1, 700)),
    )
    axis = draw(_any_of(None, 0, 1, 1)) if bits == 4 else None
    matrix = Quantised(
        outputs,
        depth,
        bits,
        group=draw(_any_of(32, 64, 96, 128, 256, None)),
        offset=draw(_any_of(None, "zero_point", "minimum")),
        is_signed=draw(st.booleans()),
        packed_axis=axis,
        high_nibble_first=axis is not None and draw(st.booleans()),
        scale_rows=draw(_any_of(None, None, 1)),
    )
    rows = draw(_any_of(1, 1, 1, 2, 17, 100))
    beside = (
        [replace(draw(_row_kernels()), dynamic="")] if rows == 1 and draw(st.booleans()) else []
    )
    return Weights(draw(_builds()), Linear(rows, matrix, draw(st.booleans())), tuple(beside))


@st.composite
def convolution_programs(draw):
    build = replace(draw(_builds()), connections="auto")
    rounded = ["f32", "f16"] if build.precision == "fast" else []
    return Convolutions(build, draw(networks(draw(_any_of("bf16", "i8", "bf16", "i16", *rounded)))))


KINDS = {
    "products": product_programs(),
    "attention": attention_programs(),
    "graphs": graph_programs(),
    "paged": paged_programs(),
    "rows": row_programs(),
    "tokens": token_programs(),
    "chains": chains(),
    "weights": weight_programs(),
    "convolutions": convolution_programs(),
}
