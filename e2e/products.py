"""Matrix products as MLIR, each with signed random inputs and the result that NumPy gives."""

import math
from dataclasses import dataclass, field

import numpy as np

from e2e.harness import DTYPES, relative_error

# Each step of an epilogue takes the value so far as %x, and an extra operand, if it has one, as %e.
_FLOAT_STEPS = {
    "add": ("%y = arith.addf %x, %e : f32", np.add),
    "scale": ("%y = arith.mulf %x, %e : f32", np.multiply),
    "relu": (
        "%k = arith.constant 0.0 : f32\n%y = arith.maximumf %x, %k : f32",
        lambda x: np.maximum(x, 0),
    ),
    "tanh": ("%y = math.tanh %x : f32", np.tanh),
    "erf": ("%y = math.erf %x : f32", np.vectorize(math.erf, otypes=[float])),
    "silu": (
        "%k = arith.constant 1.0 : f32\n%n = arith.negf %x : f32\n%p = math.exp %n : f32\n"
        "%d = arith.addf %p, %k : f32\n%y = arith.divf %x, %d : f32",
        lambda x: x / (1 + np.exp(-x)),
    ),
}
_INTEGER_STEPS = {
    "add": ("%y = arith.addi %x, %e : i32", np.add),
    "scale": ("%y = arith.muli %x, %e : i32", np.multiply),
    "relu": (
        "%k = arith.constant 0 : i32\n%y = arith.maxsi %x, %k : i32",
        lambda x: np.maximum(x, 0),
    ),
    "shift": ("%k = arith.constant 7 : i32\n%y = arith.shrsi %x, %k : i32", lambda x: x >> 7),
}
_TOLERANCES = {"bf16": 2**-8, "f32": 2e-5}
"""Half a unit in the last place of the largest bf16 result, and a little over for f32 sums."""


@dataclass(frozen=True)
class Step:
    name: str
    indices: str | None = None
    """Of its extra operand, if it has one."""
    element: str | None = None


@dataclass(frozen=True)
class Product:
    """`epilogue(einsum(spec, a, b))`."""

    spec: str
    sizes: dict[str, int]
    element: str = "bf16"
    epilogue: tuple[Step, ...] = ()
    result: str | None = None
    dynamic: str = ""
    """The indices whose sizes are known only at run time."""
    margins: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The operands that are slices, with what is left out before and after on each static axis."""
    name: str = field(default="main", compare=False)

    @property
    def sums(self):
        return "i32" if self.element.startswith("i") else "f32"

    @property
    def operands(self):
        """The indices and the element type of each argument."""
        a, b = self.spec.partition("->")[0].split(",")
        extras = [
            (s.indices, s.element or self.sums) for s in self.epilogue if s.indices is not None
        ]
        return [(a, self.element), (b, self.element), *extras]

    @property
    def out(self):
        return self.spec.partition("->")[2]

    def mlir(self):
        out, sums, result = self.out, self.sums, self.result or self.sums
        loops = out + "".join(sorted(set(self.spec) - set(out + ",->")))
        arguments = ", ".join(map(self._argument, range(len(self.operands))))
        lines = [f"func.func @{self.name}({arguments}) -> {self._type(out, result)} {{"]
        lines += [line for position in self.margins for line in self._slicing(position)]
        for index in (index for index in out if index in self.dynamic):
            number, (indices, element) = next(
                pair for pair in enumerate(self.operands) if index in pair[1][0]
            )
            lines += [
                f"%axis_{index} = arith.constant {indices.index(index)} : index",
                f"%size_{index} = tensor.dim %in{number}, %axis_{index}",
                f": {self._type(indices, element)}",
            ]
        sizes = ", ".join(f"%size_{index}" for index in out if index in self.dynamic)
        kind, zero = ("f", "0.0") if sums == "f32" else ("i", "0")
        lines += [
            f"%zero = arith.constant {zero} : {sums}",
            f"%blank = tensor.empty({sizes}) : {self._type(out, sums)}",
            f"%start = linalg.fill ins(%zero : {sums}) outs(%blank : {self._type(out, sums)})"
            f" -> {self._type(out, sums)}",
            f"%empty = tensor.empty({sizes}) : {self._type(out, result)}",
        ]
        factors = [(f"%in{i}", *operand) for i, operand in enumerate(self.operands)]
        body = [
            self._cast("%a", "%v0", self.element, sums),
            self._cast("%b", "%v1", self.element, sums),
            f"%p = arith.mul{kind} %a, %b : {sums}",
            f"%y = arith.add{kind} %v2, %p : {sums}",
        ]
        lines.append(self._generic("%sums", loops, [*factors[:2], ("%start", out, sums)], body))
        operands = [("%sums", out, sums), *factors[2:], ("%empty", out, result)]
        lines.append(self._generic("%result", out, operands, self._epilogue_body(result)))
        return "\n".join([*lines, f"return %result : {self._type(out, result)}", "}\n"])

    def inputs(self, seed=0, **sizes):
        rng, sizes = np.random.default_rng(seed), self.sizes | sizes
        depth = math.prod(sizes[index] for index in set(self.spec) - set(self.out + ",->"))
        arrays = []
        for position, (indices, element) in enumerate(self.operands):
            shape = [sizes[index] + sum(self._margin(position, index)) for index in indices]
            if element.startswith("i"):
                limits = np.iinfo(DTYPES[element])
                values = rng.integers(limits.min, limits.max, shape, endpoint=True)
            else:
                values = rng.standard_normal(shape) / (max(1, depth) ** 0.5 if position == 1 else 1)
                if position in self.margins:  # Even times zero, what is outside must not count.
                    inside, values = self._slice(position, values), np.full(shape, np.nan)
                    self._slice(position, values)[...] = inside
            arrays.append(np.asarray(values).astype(DTYPES[element]))
        return arrays

    def expected(self, inputs):
        # Integers wrap alike in int32 and on the cores.
        wide = np.float64 if self.sums == "f32" else np.int32
        a, b, *extras = (self._slice(*each).astype(wide) for each in enumerate(inputs))
        value = np.einsum(self.spec, a, b, optimize=wide is np.float64)
        for step in self.epilogue:
            operands = [] if step.indices is None else [self._spread(extras.pop(0), step.indices)]
            value = self._steps[step.name][1](value, *operands)
        return value if wide is np.float64 else value.astype(DTYPES[self.result or self.sums])

    def check(self, inputs, outputs):
        (got,), want, result = outputs, self.expected(inputs), self.result or self.sums
        assert got.dtype == DTYPES[result]
        if result in _TOLERANCES:
            assert relative_error(got, want) <= _TOLERANCES[result] + _TOLERANCES["f32"]
        else:
            np.testing.assert_array_equal(got, want)

    @property
    def _steps(self):
        return _FLOAT_STEPS if self.sums == "f32" else _INTEGER_STEPS

    def _spread(self, array, indices):
        order = [indices.index(index) for index in self.out if index in indices]
        return array.transpose(order)[tuple(np.s_[:] if i in indices else None for i in self.out)]

    def _type(self, indices, element, margin=0):
        sizes = ("?" if i in self.dynamic else str(self.sizes[i] + margin) for i in indices)
        return f"tensor<{'x'.join([*sizes, element])}>"

    def _margin(self, position, index):
        return (0, 0) if index in self.dynamic else self.margins.get(position, (0, 0))

    def _slice(self, position, array):
        margins = (self._margin(position, index) for index in self.operands[position][0])
        return array[tuple(slice(before, -after or None) for before, after in margins)]

    def _argument(self, position):
        if position not in self.margins:
            return f"%in{position}: {self._type(*self.operands[position])}"
        whole = self._type(*self.operands[position], sum(self.margins[position]))
        return f"%whole{position}: {whole}"

    def _slicing(self, position):
        indices, element = self.operands[position]
        whole, whole_type = self._argument(position).split(": ")
        sizes = []
        for axis, index in enumerate(indices):
            if index in self.dynamic:
                yield f"{whole}_axis{axis} = arith.constant {axis} : index"
                yield f"{whole}_{index} = tensor.dim {whole}, {whole}_axis{axis} : {whole_type}"
            sizes.append(f"{whole}_{index}" if index in self.dynamic else str(self.sizes[index]))
        yield (
            f"%in{position} = tensor.extract_slice {whole}"
            f"{[self._margin(position, index)[0] for index in indices]} [{', '.join(sizes)}]"
            f"{[1] * len(indices)} : {whole_type} to {self._type(indices, element)}"
        )

    def _cast(self, name, value, source, target):
        if source == target:
            return f"{name} = arith.bitcast {value} : {source} to {target}"
        widens = np.dtype(DTYPES[source]).itemsize < np.dtype(DTYPES[target]).itemsize
        names = ("trunci", "extsi") if target.startswith("i") else ("truncf", "extf")
        return f"{name} = arith.{names[widens]} {value} : {source} to {target}"

    def _epilogue_body(self, result):
        lines, value, extra = [], "%v0", 0
        for number, step in enumerate(self.epilogue):
            text = self._steps[step.name][0].replace("%", f"%s{number}")
            if step.indices is not None:
                extra += 1
                element = step.element or self.sums
                lines.append(self._cast(f"%s{number}e", f"%v{extra}", element, self.sums))
            lines.append(text.replace(f"%s{number}x", value))
            value = f"%s{number}y"
        return [*lines, self._cast("%y", value, self.sums, result)]

    def _generic(self, name, loops, operands, body):
        *inputs, (start, out, element) = operands
        maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(o[1])})>" for o in operands)
        kinds = ('"parallel"' if loop in out else '"reduction"' for loop in loops)
        scalars = (f"%v{number}: {operand[2]}" for number, operand in enumerate(operands))
        return "\n".join(
            [
                f"{name} = linalg.generic {{indexing_maps = [{', '.join(maps)}],",
                f"iterator_types = [{', '.join(kinds)}]}}",
                f"ins({', '.join(o[0] for o in inputs)} :",
                f"{', '.join(self._type(*o[1:]) for o in inputs)})",
                f"outs({start} : {self._type(out, element)}) {{",
                f"^bb0({', '.join(scalars)}):",
                *body,
                f"linalg.yield %y : {element}",
                f"}} -> {self._type(out, element)}",
            ]
        )


def matmul(m, k, n, element="bf16", *epilogue, spec="mk,kn->mn", **settings):
    return Product(spec, {"m": m, "k": k, "n": n}, element, epilogue, **settings)
