"""Generates programs that are one of the recognisers' patterns, or differ from one a little.

Whether or not a rewrite fires, each must give what NumPy does for the program as written. A case's
`repr` is Python, so one that fails can become a test.
"""

import random
from dataclasses import dataclass

import numpy as np

from tests.frontend.numpy_npu import Model
from tests.frontend.recognize.graph import TYPES, Graph

INF = np.inf
LOWEST = float(np.finfo(np.float32).min)
_BATCH, _WIDTH = 2, 16


def _distance(graph, shape, start=0):
    """Gives the positions of the keys and of the queries."""
    return graph.iota(shape, 1) + start, graph.iota(shape, 0) + start


def _almost_causal(graph, shape, _):
    keep = np.tri(*shape)
    keep[-1, 0] = 0
    return graph.constant(keep, np.float32).compare("NE", 0)


def _left_padding(graph, shape, _):
    return graph.argument(np.arange(shape[1]) >= [[[3]], [[0]]], "i1")


def _with_empty_row(graph, shape, rng):
    keep = rng.random(shape) < 0.6
    keep[0] = False
    return graph.argument(keep, "i1")


def _compared(test, offset=0, start=0):
    def keep(graph, shape, _):
        keys, queries = _distance(graph, shape, start)
        return keys.compare(test, queries + offset)

    return keep


def _window(graph, shape, _):
    keys, queries = _distance(graph, shape)
    return (keys - queries).map("stablehlo.abs").compare("LE", 2)


def _moved_by_argument(graph, shape, _):
    keys, queries = _distance(graph, shape, graph.argument(2**31 - 3, "i32"))
    return keys.compare("LE", queries)


def _from_position(position):
    def keep(graph, shape, _):
        keys, queries = _distance(graph, shape)
        return keys.compare("LE", queries + graph.argument(position, "i32"))

    return keep


# Each gives the keys that a query keeps.
MASKS = {
    "causal": _compared("LE"),
    "strictly causal": _compared("LT"),
    "looking ahead": _compared("LE", offset=2),
    "backwards": _compared("GE"),
    "off the diagonal": _compared("NE"),
    "wrapping": _compared("LE", start=2**31 - 3),
    "wrapping at run time": _moved_by_argument,
    "window": _window,
    "from a position": _from_position(2),
    "from before the keys": _from_position(-2),
    "from past the keys": _from_position(7),
    "from a position that wraps": _from_position(2**31 - 2),
    "stored": lambda graph, shape, _: graph.constant(np.tri(*shape), np.float32).compare("NE", 0),
    "almost causal": _almost_causal,
    "left padding": _left_padding,
    "empty row": _with_empty_row,
}


def _row_max(scores, start=-INF):
    return scores.reduce("maximum", start)


def _finite_row_max(scores, _):
    row_max = _row_max(scores)
    return row_max.compare("EQ", -INF).select(0, row_max)


# Each gets the scores, and what they were before any mask.
SHIFTS = {
    "row max": lambda scores, _: _row_max(scores),
    "from lowest": lambda scores, _: _row_max(scores, LOWEST),
    "clamped": lambda scores, _: _row_max(scores).combine("maximum", LOWEST),
    "zero if empty": _finite_row_max,
    "from zero": lambda scores, _: _row_max(scores, 0),
    "clamped at zero": lambda scores, _: _row_max(scores).combine("maximum", 0),
    "none": lambda *_: 0,
    "large": lambda *_: 300,
    "above the max": lambda scores, _: _row_max(scores) + 300,
    "of all rows": lambda scores, _: _row_max(scores).reduce("maximum", -INF, -2),
    "of the first row": lambda scores, _: _row_max(scores).first(1, -2),
    "of the first key": lambda scores, _: _row_max(scores.first(1, -1)),
    "before the masks": lambda _, unmasked: _row_max(unmasked),
}

DENOMINATORS = {
    "row sum": lambda terms: terms.reduce("add", 0),
    "from one": lambda terms: terms.reduce("add", 1),
    "plus one": lambda terms: terms.reduce("add", 0) + 1,
    "column sum": lambda terms: terms.reduce("add", 0, -2),
    "of the first row": lambda terms: terms.reduce("add", 0).first(1, -2),
    "of squares": lambda terms: (terms * terms).reduce("add", 0),
    "of rounded terms": lambda terms: terms.to("f8E5M2").to("f32").reduce("add", 0),
    "row max": lambda terms: _row_max(terms, 0),
}


@dataclass
class _Parts:
    """Holds what a guard can look at. `keep` and `addend` are the last mask's."""

    scores: object
    keep: object
    addend: object
    row_sum: object = None
    weights: object = None


# Each tells which weights become zero.
GUARDS = {
    "sum is zero": lambda x: x.row_sum.compare("EQ", 0),
    "sum is not zero": lambda x: x.row_sum.compare("NE", 0),
    "sum is small": lambda x: x.row_sum.compare("LT", 1.5),
    "NaN": lambda x: x.weights.compare("NE", x.weights),
    "not NaN": lambda x: x.weights.compare("EQ", x.weights),
    "all scores hidden": lambda x: x.scores.compare("EQ", -INF).reduce("and", True),
    "any score hidden": lambda x: x.scores.compare("EQ", -INF).reduce("or", False),
    "max score hidden": lambda x: _row_max(x.scores).compare("EQ", -INF),
    "max addend hidden": lambda x: _row_max(x.addend).compare("EQ", -INF),
    "max addend low": lambda x: _row_max(x.addend).compare("LE", -1e4),
    "first addend hidden": lambda x: _row_max(x.addend.first(1, -1)).compare("EQ", -INF),
    "first row hidden": lambda x: _row_max(x.addend).first(1, -2).compare("EQ", -INF),
    "column hidden": lambda x: x.addend.reduce("maximum", -INF, -2).compare("EQ", -INF),
    "no key kept": lambda x: x.keep.reduce("or", False).map("stablehlo.not"),
    "all keys kept": lambda x: x.keep.reduce("and", True),
}


@dataclass(frozen=True)
class Attention:
    changes: tuple = ()
    """Each is ("fill" or "add", a mask, a value), or ("bias", "cap" or "scale", a number)."""
    scale: float = 0.25
    scales_queries: bool = False
    shift: str = "row max"
    denominator: str = "row sum"
    guard: str | None = None
    divides_late: bool = False
    shape: tuple[int, int] = (8, 8)

    def build(self, graph, rng):
        # Dot products of quarters are exact, so even huge scores have one right order.
        queries, keys, values = (
            graph.argument(rng.integers(-6, 7, (_BATCH, length, _WIDTH)) / 4, "bf16")
            for length in (*self.shape, self.shape[1])
        )
        if self.scales_queries:
            unmasked = (queries * self.scale).dot(keys.transpose(), "f32")
        else:
            unmasked = queries.dot(keys.transpose(), "f32") * self.scale
        parts = self._changed(graph, rng, unmasked)
        terms = (parts.scores - SHIFTS[self.shift](parts.scores, unmasked)).map(
            "stablehlo.exponential"
        )
        parts.row_sum = DENOMINATORS[self.denominator](terms)
        if self.divides_late and parts.row_sum.shape[-1] == 1:
            return terms.to("bf16").dot(values, "f32") / parts.row_sum
        parts.weights = weights = terms / parts.row_sum
        if self.guard is not None:
            weights = GUARDS[self.guard](parts).select(0, weights)
        return weights.to("bf16").dot(values, "f32")

    def _changed(self, graph, rng, scores):
        keep = _with_empty_row(graph, self.shape, rng)
        addend = keep.select(0, -INF)
        for kind, *mask, number in self.changes:
            if mask:
                keep = MASKS[mask[0]](graph, self.shape, rng)
                addend = keep.select(0, number)
                scores = keep.select(scores, number) if kind == "fill" else scores + addend
            elif kind == "bias":
                scores += graph.argument(rng.integers(-8, 9, self.shape) * number / 4, "f32")
            elif kind == "cap":
                scores = (scores / number).map("stablehlo.tanh") * number
            else:
                scores *= number
        return _Parts(scores, keep, addend)

    def check(self, got, want):
        np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
        got, want = (np.nan_to_num(each, posinf=0, neginf=0) for each in (got, want))
        np.testing.assert_allclose(got, want, rtol=0, atol=2**-6 * max(np.abs(want).max(), 1))

    @staticmethod
    def draw(pick):
        def seldom(choices):
            usual, *others = choices
            return pick.choice(others) if pick.random() < 0.2 else usual

        def change():
            if pick.random() < 0.7:
                number = pick.choice([-INF, -INF, -INF, LOWEST, -1e30, -1e9, -1e4, -1e4, -8, 0])
                return pick.choice(["fill", "add"]), pick.choice(list(MASKS)), number
            return pick.choice([("bias", 1), ("bias", 2**14), ("cap", 4), ("scale", 0.5)])

        return Attention(
            tuple(change() for _ in range(pick.choice([0, 1, 1, 1, 2, 2, 3]))),
            pick.choice([0.25, 0.25, 0.25, -0.25, 2.0**13, 2.0**30, 2.0**100]),
            seldom([False, True]),
            seldom(SHIFTS),
            seldom(DENOMINATORS),
            pick.choice([*[None] * len(GUARDS), *GUARDS]),
            seldom([False, True]),
            pick.choice([(8, 8), (8, 8), (5, 9), (9, 5), (1, 7)]),
        )


def _erfc_product(sign):
    return lambda x: x * (x * sign).map("chlo.erfc")


EPILOGUES = {
    "none": lambda x: x,
    "square": lambda x: x * x,
    "minus its transpose": lambda x: x - x.transpose(),
    "minus its first row": lambda x: x - x.first(1, 0),
    "its first column": lambda x: x.first(1, 1) * 3,
    "minus its row sums": lambda x: x - x.reduce("add", 0),
}
_FLOAT_EPILOGUES = {
    "gelu": _erfc_product(-(0.5**0.5)),
    "x erfc(x)": _erfc_product(1),
    "scaled erfc": lambda x: _erfc_product(1)(x) * (x * x).map("stablehlo.exponential"),
    "erf": lambda x: x.map("chlo.erf"),
}
_INTEGERS = ("i8", "ui8", "i16", "ui16", "i32")


@dataclass(frozen=True)
class Matmul:
    """Each operand is an argument's type, and then types to cast to and zero points to subtract."""

    lhs: tuple
    rhs: tuple
    result: str
    epilogue: str = "none"

    def build(self, graph, rng):
        lhs, rhs = (
            self._operand(graph, rng, steps, shape)
            for steps, shape in ((self.lhs, (6, 16)), (self.rhs, (16, 6)))
        )
        return (EPILOGUES | _FLOAT_EPILOGUES)[self.epilogue](lhs.dot(rhs, self.result))

    def _operand(self, graph, rng, steps, shape):
        if TYPES[steps[0]].kind in "iu":
            limits = np.iinfo(TYPES[steps[0]])
            values = rng.choice([limits.min, limits.max, *rng.integers(0, 127, 4)], shape)
        else:
            values = rng.integers(-14, 15, shape) / 16
        tensor = graph.argument(values, steps[0])
        for step in steps[1:]:
            tensor = tensor.to(step) if isinstance(step, str) else tensor - step
        return tensor

    def check(self, got, want):
        if want.dtype.kind in "iu":
            np.testing.assert_array_equal(got, want)
        elif self.epilogue in _FLOAT_EPILOGUES:  # Their sums are exact, and tiny values matter.
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-30)
        else:
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())

    @staticmethod
    def draw(pick):
        def steps(types, last):
            middle = pick.choices([*types, 1, 100, 127], k=pick.choice([0, 0, 1, 2, 3]))
            return pick.choice(_INTEGERS), *middle, last

        if pick.random() < 0.6:
            common = pick.choice([*_INTEGERS, "i32", "i32", "i64"])
            result = pick.choice([common, "i64" if common == "i64" else "i32"])
            operands = (steps(_INTEGERS, common) for _ in range(2))
            return Matmul(*operands, result, pick.choice(list(EPILOGUES)))
        if pick.random() < 0.3:
            return Matmul(("bf16",), ("bf16",), "f32", pick.choice(list(_FLOAT_EPILOGUES)))
        floats = [("bf16", "f32"), ("f32",), ("f16", "f32"), ("bf16", "f8E5M2", "f32")]
        operands = (pick.choice([*floats, *[steps(_INTEGERS, "f32")] * 4]) for _ in range(2))
        return Matmul(*operands, "f32", pick.choice(list(EPILOGUES)))


class Compiled:
    """Compiles many cases as one module."""

    def __init__(self, cases, folder):
        self._functions, texts = {}, []
        for number, case in enumerate(cases):
            graph = Graph()
            with np.errstate(all="ignore"):
                result = case.build(graph, np.random.default_rng(0))
            self._functions[case] = f"f{number}", graph.arguments, result.value
            texts.append(graph.text(f"f{number}", result))
        (folder / "cases.mlir").write_text("".join(texts))
        self.model = Model(folder / "cases.mlir")

    def check(self, case):
        """Compares the case with NumPy, and returns the rows of its dispatches."""
        name, arguments, want = self._functions[case]
        (got,), rows = self.model.run(name, *(each.value for each in arguments))
        case.check(got, want)
        return rows


@dataclass(frozen=True)
class NearMisses:
    seed: int
    count: int = 12

    @property
    def cases(self):
        pick = random.Random(self.seed)
        return [pick.choice([Attention, Attention, Matmul]).draw(pick) for _ in range(self.count)]

    def check(self, folder):
        compiled, failures = Compiled(self.cases, folder), []
        for case in self.cases:
            try:
                compiled.check(case)
            except AssertionError as error:
                failures.append(f"{case}{error}")
        assert not failures, "\n".join(failures)
