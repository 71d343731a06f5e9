"""Row-wise kernels at stage `dispatch`, with their results in NumPy."""

from dataclasses import dataclass

import numpy as np

from e2e.harness import DTYPES, relative_error

TOLERANCES = {"bf16": 2**-7, "f32": 2**-15}
"""These are shares of the largest result."""


def _along_rows(reduce):
    return lambda x: reduce(x, axis=-1, keepdims=True)


OPS = {
    "add": (np.add, "arith.addf {}, {} : f32"),
    "sub": (np.subtract, "arith.subf {}, {} : f32"),
    "mul": (np.multiply, "arith.mulf {}, {} : f32"),
    "div": (np.divide, "arith.divf {}, {} : f32"),
    "larger": (np.maximum, "arith.maximumf {}, {} : f32"),
    "abs": (np.abs, "math.absf {} : f32"),
    "exp": (np.exp, "math.exp {} : f32"),
    "tanh": (np.tanh, "math.tanh {} : f32"),
    "rsqrt": (lambda x: x**-0.5, "math.rsqrt {} : f32"),
    "round": (np.round, "math.roundeven {} : f32"),
    "sum": (_along_rows(np.sum), 'amdaie.row_reduce "add" {}'),
    "max": (_along_rows(np.max), 'amdaie.row_reduce "maximum" {}'),
    "nanmax": (_along_rows(np.fmax.reduce), 'amdaie.row_reduce "maxnum" {}'),
}
_WIDEN = {"bf16": "arith.extf", "i8": "arith.sitofp"}
_NARROW = {"bf16": "arith.truncf", "i8": "arith.fptosi"}


@dataclass(frozen=True)
class Rows:
    """An operand is its type and a letter for each axis, such as "bf16 thc".

    An axis "2" is listed once with each index, and so gives or takes two values. A formula is the
    number of an input's value, a float, or a tuple of an op's name and formulas.
    """

    sizes: dict
    """The last loop runs along the row."""
    inputs: tuple
    outputs: tuple
    formulas: tuple
    dynamic: str = ""
    name: str = "main"

    def mlir(self):
        arguments = [
            f"%arg{n}: {self._type(x)}" for n, x in enumerate((*self.inputs, *self.outputs))
        ]
        ins, outs = self._listed(self.inputs, 0), self._listed(self.outputs, len(self.inputs))
        loops = ", ".join(self.sizes)
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(x)})>" for *_, x in ins + outs)
        lines, names = [], {}

        def line(text):
            lines.append(f"%v{len(lines)} = {text}")
            return f"%v{len(lines) - 1}"

        def value(formula):
            if repr(formula) not in names:
                if isinstance(formula, float):
                    name = line(f"arith.constant {formula:e} : f32")
                elif isinstance(formula, tuple):
                    name = line(OPS[formula[0]][1].format(*map(value, formula[1:])))
                elif (element := _element(ins[formula][1])) in _WIDEN:
                    name = line(f"{_WIDEN[element]} %x{formula} : {element} to f32")
                else:
                    name = f"%x{formula}"
                names[repr(formula)] = name
            return names[repr(formula)]

        elements = [_element(operand) for _, operand, _ in outs]
        yielded = [
            line(f"{_NARROW[to]} {value(each)} : f32 to {to}") if to in _NARROW else value(each)
            for each, to in zip(self.formulas, elements, strict=True)
        ]
        body = "\n    ".join(lines)
        return f"""
func.func @{self.name}({", ".join(arguments)}) {{
  amdaie.rowwise {{indexing_maps = [{maps}]}}
      ins({self._operands(ins)}) outs({self._operands(outs)}) {{
  ^bb0({", ".join(f"%x{n}: {_element(x)}" for n, (_, x, _) in enumerate(ins))}):
    {body}
    amdaie.yield {", ".join(yielded)} : {", ".join(elements)}
  }}
  return
}}"""

    def draw(self, seed=0, **sizes):
        """A design also takes each result whose size is dynamic."""
        rng, sizes = np.random.default_rng(seed), self.sizes | sizes | {"2": 2}
        taken = [*self.inputs, *(each for each in self.outputs if "?" in self._type(each))]
        return [
            (rng.normal(size=[sizes[axis] for axis in _axes(each)]) * 2 + 0.5).astype(
                DTYPES[_element(each)]
            )
            for each in taken
        ]

    def results(self, arrays):
        values = [
            self._in_loops(array.astype(float), each, index)
            for array, each in zip(arrays, self.inputs, strict=False)
            for index in range(1 + ("2" in _axes(each)))
        ]
        sizes = dict(self.sizes)
        for array, each in zip(arrays, (*self.inputs, *self.outputs), strict=False):
            sizes |= dict(zip(_axes(each), array.shape, strict=False))
        shape = [sizes[loop] for loop in self.sizes]

        def value(formula):
            if isinstance(formula, tuple):
                whole = OPS[formula[0]][0](*map(value, formula[1:]))
            else:
                whole = formula if isinstance(formula, float) else values[formula]
            return np.broadcast_to(whole, shape)

        formulas, results = iter(self.formulas), []
        for each in self.outputs:
            results.append(np.zeros([(sizes | {"2": 2})[axis] for axis in _axes(each)]))
            for index in range(1 + ("2" in _axes(each))):
                self._in_loops(results[-1], each, index)[...] = value(next(formulas))
        return results

    def check(self, arrays, outputs):
        for got, want, each in zip(outputs, self.results(arrays), self.outputs, strict=True):
            assert relative_error(got, want) <= TOLERANCES.get(_element(each), 0)

    def _in_loops(self, array, operand, index):
        """View an operand with an axis for each loop."""
        axes = _axes(operand)
        array = array[(*(index if axis == "2" else slice(None) for axis in axes), ...)]
        axes = axes.replace("2", "")
        array = array.transpose([axes.index(loop) for loop in self.sizes if loop in axes])
        return array[(*(slice(None) if loop in axes else None for loop in self.sizes), ...)]

    def _type(self, operand):
        sizes = self.sizes | {"2": 2} | dict.fromkeys(self.dynamic, "?")
        return f"memref<{''.join(f'{sizes[axis]}x' for axis in _axes(operand))}{_element(operand)}>"

    def _listed(self, operands, first):
        return [
            (number, each, _axes(each).replace("2", str(index)))
            for number, each in enumerate(operands, first)
            for index in range(1 + ("2" in _axes(each)))
        ]

    def _operands(self, listed):
        names = ", ".join(f"%arg{number}" for number, _, _ in listed)
        return f"{names} : {', '.join(self._type(each) for _, each, _ in listed)}"


def _element(operand):
    return operand.partition(" ")[0]


def _axes(operand):
    return operand.partition(" ")[2]


def mean(x, width):
    return "div", ("sum", x), float(width)


def rms_norm(x, width):
    return "mul", x, ("rsqrt", ("add", mean(("mul", x, x), width), 1e-5))


def layer_norm(x, width):
    return rms_norm(("sub", x, mean(x, width)), width)


def softmax(x):
    weights = "exp", ("sub", x, ("max", x))
    return "div", weights, ("sum", weights)


def rotated(x, y, cos, sin):
    return ("sub", ("mul", x, cos), ("mul", y, sin)), ("add", ("mul", y, cos), ("mul", x, sin))
