"""Writes small kernels of the tile language from a seed.

The inputs are small whole numbers, so most results are exact, and no comparison is a near tie.
"""

import random
from dataclasses import dataclass

import numpy as np

import amdaie_flow.tile as tl

_SIZES = (1, 2, 5, 16, 17, 33, 48, 70, 130)
_WHOLE_SIZES = (3, 16, 20, 40)
_MOST_INPUTS = 6


@dataclass(frozen=True)
class GeneratedKernel:
    source: str
    arguments: tuple
    """Each has its type, and a letter for the size of each axis."""
    sizes: dict
    control: dict

    def __repr__(self):
        return (
            f"GeneratedKernel('''{self.source}''', {self.arguments}, {self.sizes}, {self.control})"
        )

    def kernel(self):
        namespace = {"tl": tl}
        exec(compile(self.source, "generated.py", "exec"), namespace)
        return tl.kernel(**self.control)(namespace["generated"])

    def others(self, size):
        """Gives every run-time size this value."""
        return dict.fromkeys(set("".join(axes for _, axes in self.arguments)) - {"d"}, size)

    def draw(self, seed=0, **sizes):
        numbers, sizes = np.random.default_rng(seed), self.sizes | sizes
        return [
            numbers.integers(-3, 4, [sizes[size] for size in axes]).astype(getattr(tl, element))
            for element, axes in self.arguments
        ]


def generate(seed):
    return _Writer(random.Random(seed)).kernel()


class _Writer:
    """An axis is a size's letter, which is all of it, or that letter and a loop's number."""

    def __init__(self, chance):
        self._chance, self._is_integer = chance, chance.random() < 0.3
        self._sizes = {size: chance.choice(_SIZES) for size in "mnk"}
        self._sizes |= {"b": chance.choice((1, 3)), "d": chance.choice(_WHOLE_SIZES)}
        self._wide = "i32" if self._is_integer else "f32"
        self._inputs, self._lines, self._depth, self._names = [], [], 1, 0

    def kernel(self):
        chance = self._chance
        grid = chance.choice((["m0"], ["m0"], ["m0", "n0"], ["n0", "m0"], ["b0", "m0", "n0"]))
        self._open(grid)
        axes = sorted(grid)
        if len(grid) == 1:
            axes += chance.choice(([], ["d"], ["n0"]))
            self._open(axes[1:] if "n0" in axes else [])
        types = ("i32", "i8") if self._is_integer else ("f32", "bf16")
        results = [(f"out{n}", chance.choice(types)) for n in range(chance.choice((1, 1, 1, 2)))]
        for name, _ in results:
            value = self._value(axes, chance.choice((1, 2, 2, 3)) + 1 - len(results))
            self._line(f"{name}[{_index(axes)}] = {value} + {self._load(axes)}")
        return self._finished(axes, results)

    def _finished(self, axes, results):
        homes = {
            s: f"x{n}.shape[{a}]"
            for n, (_, own) in enumerate(self._inputs)
            for a, s in enumerate(own)
        }
        homes = {size: str(number) for size, number in self._sizes.items()} | homes
        shape = "".join(f"{axis[0]}, " for axis in axes)
        lines = [
            f"def generated({', '.join(f'x{n}' for n in range(len(self._inputs)))}):",
            f"    {', '.join(homes)} = {', '.join(homes.values())}",
            *(f"    {name} = tl.empty(({shape}), tl.{element})" for name, element in results),
            *self._lines,
            f"    return {', '.join(name for name, _ in results)}\n",
        ]
        control = {"depth": 1} if self._chance.random() < 0.15 else {}
        return GeneratedKernel("\n".join(lines), tuple(self._inputs), self._sizes, control)

    def _line(self, text):
        self._lines.append("    " * self._depth + text)

    def _open(self, loops):
        if loops:
            self._line(f"for {', '.join(loops)} in tl.tiles({', '.join(x[0] for x in loops)}):")
            self._depth += 1

    def _name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def _load(self, axes):
        chance, order = self._chance, list(axes)
        if is_transposed := len(axes) > 1 and chance.random() < 0.25:
            order[-2:] = order[:-3:-1]
        sizes = "".join(axis[0] for axis in order)
        alike = [n for n, (_, own) in enumerate(self._inputs) if own == sizes]
        if not (alike and (len(self._inputs) >= _MOST_INPUTS or chance.random() < 0.3)):
            types = ("i8", "i8", "i32") if self._is_integer else ("bf16", "bf16", "bf16", "f32")
            self._inputs.append((chance.choice(types), sizes))
            alike = [len(self._inputs) - 1]
        return f"x{chance.choice(alike)}[{_index(order)}]{'.mT' * is_transposed}"

    def _value(self, axes, depth):
        """Gives an expression with all these axes, after writing any statements that it needs."""
        if depth <= 0:
            return self._load(axes)
        forms = [self._arithmetic, self._broadcast, self._choice, self._function, self._update]
        forms += [self._accumulation] * 2 if self._depth < 4 else []
        forms += [self._over_a_whole_axis] if "d" not in axes else []
        return self._chance.choice(forms)(axes, depth - 1)

    def _arithmetic(self, axes, depth):
        operator, other = self._chance.choice("+-*"), self._value(axes, depth - 1)
        return f"({self._value(axes, depth)} {operator} {other})"

    def _broadcast(self, axes, depth):
        other = self._chance.choice(("2", "m", "k"))
        if len(axes) > 1 and self._chance.random() < 0.8:
            kept = self._chance.choice(axes[-2:])
            other = self._value([kept], depth) + "[:, None]" * (kept != axes[-1])
        value = self._value(axes, depth)
        return f"({value}.astype(tl.{self._wide}) {self._chance.choice('+-*')} {other})"

    def _choice(self, axes, depth):
        test = f"{self._load(axes)} {self._chance.choice(('<', '>=', '==', '!='))} 1"
        return f"tl.where({test}, {self._value(axes, depth)}, -2)"

    def _function(self, axes, depth):
        forms = ["tl.maximum({}, 1)", "tl.minimum({}, 0)", "abs({})", "(-{})"]
        forms += [] if self._is_integer else ["tl.tanh({} / 8)", "tl.sqrt(abs({}) + 1)"]
        value = f"{self._value(axes, depth)}.astype(tl.{self._wide})"
        return self._chance.choice(forms).format(value)

    def _update(self, axes, depth):
        tile, old = self._name("tile"), self._name("old")
        self._line(f"{tile} = {self._value(axes, depth)}.astype(tl.{self._wide})")
        self._line(f"{old} = {tile} * 2")
        self._line(f"{tile} {self._chance.choice('+-*')}= {self._load(axes)}")
        return f"({tile} + {old})"

    def _accumulation(self, axes, depth):
        total, loop = self._name("total"), self._name("k")
        is_maximum = len(axes) == 1 and self._chance.random() < 0.4
        start = -1000 if is_maximum else self._chance.choice((0, 0, 3))
        self._line(f"{total} = tl.full(({', '.join(axes)},), {start}, tl.{self._wide})")
        self._open([loop])
        if is_maximum:
            self._line(
                f"{total}[...] = tl.maximum({total}, {self._reduced('max', axes, loop, depth)})"
            )
        else:
            self._line(f"{total} += {self._summed(axes, loop, depth)}")
        self._depth -= 1
        return total

    def _over_a_whole_axis(self, axes, depth):
        return self._summed(axes, "d", depth)

    def _summed(self, axes, along, depth):
        *batch, last = axes
        if batch:
            rhs = self._value([*batch[:-1], along, last], depth - 1)
            return f"({self._value([*batch, along], depth - 1)} @ {rhs})"
        if self._chance.random() < 0.3:
            return f"({self._value([last, along], depth)} @ {self._load([along])})"
        return self._reduced("sum", axes, along, depth)

    def _reduced(self, function, axes, along, depth):
        axis = self._chance.choice((1, 1, 0))
        return f"tl.{function}({self._value([axes[0], along][:: 2 * axis - 1], depth)}, {axis})"


def _index(axes):
    return ", ".join(axis if len(axis) > 1 else ":" for axis in axes)
