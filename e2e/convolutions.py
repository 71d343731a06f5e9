"""A chain of convolutions and pools as linalg, and the same in NumPy.

All values are small whole numbers, so every type gives exact sums. Between layers they are folded
back to a small range, in which one wrong term still shows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from hypothesis import strategies as st

from e2e.harness import DTYPES, npu_rows


@dataclass(frozen=True)
class Layer:
    op: str = "convolve"
    """This may also be "max" or "sum"."""
    filters: int = 8
    """Each group has this many."""
    window: tuple[int, int] = (3, 3)
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    """These are the top, the bottom, the left and the right."""
    fill: int = 0
    groups: int | None = 1
    """None gives each channel a group."""
    addends: tuple[str, ...] = ()
    """Each names the axes of an argument that is added to the sums."""

    def padded(self, sizes):
        return sizes | {axis: sizes[axis] + sum(self.padding[at : at + 2]) for axis, at in _PADS}

    def result(self, sizes):
        padded, result = self.padded(sizes), dict(sizes)
        for axis, taps, step, gap in zip(
            "hw", self.window, self.strides, self.dilations, strict=True
        ):
            result[axis] = (padded[axis] - (taps - 1) * gap - 1) // step + 1
        if self.op == "convolve":
            result["c"] = (self.groups or sizes["c"]) * self.filters
        return result

    def filter_shape(self, sizes):
        groups = self.groups or sizes["c"]
        return groups, self.filters, sizes["c"] // groups, *self.window

    def reference(self, image, filters):
        """The image is N x C x H x W."""
        widths = (0, 0), (0, 0), self.padding[:2], self.padding[2:]
        spans = [
            (taps - 1) * gap + 1 for taps, gap in zip(self.window, self.dilations, strict=True)
        ]
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(image, widths, constant_values=self.fill), spans, axis=(2, 3)
        )
        windows = windows[..., *(slice(None, None, step) for step in self.strides + self.dilations)]
        if self.op != "convolve":
            return getattr(windows, self.op)(axis=(4, 5))
        (batch, _, *pixels), (groups, count, channels, *_) = windows.shape, filters.shape
        grouped = windows.reshape(batch, groups, channels, *pixels)
        sums = np.einsum("ngchwyx,gfcyx->ngfhw", grouped, filters, optimize=True)
        return sums.reshape(batch, groups * count, *pixels[:2])


_PADS = ("h", 0), ("w", 2)


@dataclass(frozen=True)
class Network:
    shape: tuple[int, int, int, int]
    """The input is N x C x H x W, but lies in the order of `layout`."""
    layers: tuple[Layer, ...]
    element: str = "bf16"
    layout: str = "nchw"
    is_dynamic: bool = False
    has_stored_filters: bool = True

    @property
    def wide(self):
        return "i32" if self.element.startswith("i") else "f32"

    @cached_property
    def sizes(self):
        """These are the sizes before each layer, and after the last."""
        sizes = [dict(zip("nchw", self.shape, strict=True))]
        for layer in self.layers:
            sizes.append(layer.result(sizes[-1]))
        return sizes

    @cached_property
    def filters(self):
        rng = np.random.default_rng(0)
        return [
            rng.integers(-2, 3, layer.filter_shape(sizes)) if layer.op == "convolve" else None
            for layer, sizes in zip(self.layers, self.sizes, strict=False)
        ]

    def draw(self, seed=0, batch=None):
        """Return the function's arguments, and its result."""
        rng, size = np.random.default_rng(seed), {"n": self.shape[0] if batch is None else batch}
        image = rng.integers(-3, 5, (size["n"], *self.shape[1:]))
        inputs = [self._stored(image, self.element)]
        for layer, filters, sizes in zip(self.layers, self.filters, self.sizes[1:], strict=True):
            sums = layer.reference(image, filters)
            if filters is not None and not self.has_stored_filters:
                inputs.append(filters.astype(DTYPES[self.element]))
            for axes in layer.addends:
                addend = rng.integers(
                    -9, 9, [(sizes | size)[x] if x in axes else 1 for x in "nchw"]
                )
                inputs.append(self._stored(addend, self.element, axes))
                sums = sums + addend
            image = (sums & 7) - 3
        return inputs, self._stored(sums, self.wide)

    def _stored(self, values, element, axes="nchw"):
        moved = values.transpose(["nchw".index(axis) for axis in self.layout])
        shape = [size for axis, size in zip(self.layout, moved.shape, strict=True) if axis in axes]
        return np.ascontiguousarray(moved.reshape(shape)).astype(DTYPES[element])

    def mlir(self):
        return _Writer(self).function()

    def check(self, bench, program):
        inputs, want = self.draw()
        result = bench.run(program, inputs, seeds=[1])
        np.testing.assert_array_equal(result.outputs[0], want)
        kinds = [row["kind"] for row in npu_rows(result.report)]
        assert kinds.count("convolution") + kinds.count("matmul") == len(self.layers)
        for batch in (0, 3) if self.is_dynamic else ():
            inputs, want = self.draw(batch=batch)
            result = program.run("main", inputs, device=bench.device)
            np.testing.assert_array_equal(result.outputs[0], want)


@st.composite
def networks(draw, element):
    def any_of(*choices):
        return draw(st.sampled_from(choices))

    channels, side = any_of(24, 1, 3, 4, 12, 36, 64, 70), (14, 3, 7, 8, 9, 17, 30)
    shape = any_of(1, 1, 2, 3), channels, any_of(*side, 1), any_of(*side)
    sizes, layers = dict(zip("nchw", shape, strict=True)), []
    for _ in range(any_of(1, 2, 2, 3)):
        op = any_of("convolve", "convolve", "convolve", "max", "sum")
        groups = any_of(1, 1, 1, None, 2 - sizes["c"] % 2)
        layer = Layer(
            op,
            filters=any_of(16, 1, 5, 33, 80) if groups else any_of(1, 1, 1, 2),
            window=(any_of(3, 1, 2, 5, 7), any_of(3, 1, 2, 5, 11)),
            strides=(any_of(1, 1, 2, 3), any_of(1, 1, 2, 4)),
            dilations=(any_of(1, 1, 1, 2), any_of(1, 1, 1, 3)),
            padding=tuple(any_of(1, 0, 0, 2, 5) for _ in range(4)),
            fill=any_of(0, 0, -2),
            groups=groups,
            addends=any_of((), ("c",), ("c", "nchw"), ("hw",)),
        )
        # A window that overhangs the image gets the padding that it needs.
        top, bottom, left, right = layer.padding
        down, across = (max(0, 1 - layer.result(sizes)[axis]) for axis in "hw")
        padding = top, bottom + down * layer.strides[0], left, right + across * layer.strides[1]
        layers.append(replace(layer, padding=padding))
        sizes = layers[-1].result(sizes)
    is_dynamic, has_stored_filters = any_of(False, False, True), any_of(True, True, False)
    layout = any_of("nchw", "nhwc")
    return Network(shape, tuple(layers), element, layout, is_dynamic, has_stored_filters)


class _Writer:
    """A value is its name and its type. The letters of axes also name loops."""

    def __init__(self, network):
        self.network, self.lines, self.arguments, self.names = network, [], [], count()
        self.kind = network.wide[0]

    def function(self):
        network = self.network
        value = self.argument(self.type(network.sizes[0], network.layout, network.element))
        self.lines += [
            "%c0 = arith.constant 0 : index",
            f"%n = tensor.dim {value[0]}, %c0 : {value[1]}",
        ]
        for number, layer in enumerate(network.layers):
            before, after = network.sizes[number : number + 2]
            image = self.pad(self.folded(value, before) if number else value, layer, before)
            value = self.sums(image, layer, network.filters[number], before, after)
            for axes in layer.addends:
                own = [axis for axis in network.layout if axis in axes]
                addend = self.argument(self.type(after, own, network.element))
                body = [self.widen("%b"), f"%r = arith.add{self.kind} %a, %bw : {network.wide}"]
                value = self.map(
                    after, [(value, network.layout), (addend, own)], network.wide, body
                )
        arguments = ", ".join(map(": ".join, self.arguments))
        body = "\n".join([*self.lines, f"return {value[0]} : {value[1]}"])
        return f"func.func @main({arguments}) -> {value[1]} {{\n{body}\n}}"

    def type(self, sizes, axes, element):
        shown = ("?" if axis == "n" and self.network.is_dynamic else sizes[axis] for axis in axes)
        return f"tensor<{''.join(f'{size}x' for size in shown)}{element}>"

    def argument(self, type):
        self.arguments.append((f"%v{next(self.names)}", type))
        return self.arguments[-1]

    def emit(self, text, type):
        self.lines.append(f"{(name := f'%v{next(self.names)}')} = {text}")
        return name, type

    def number(self, value, element):
        literal = value if element.startswith("i") else float(value)
        return self.emit(f"arith.constant {literal} : {element}", element)[0]

    def empty(self, type):
        return self.emit(f"tensor.empty({'%n' * ('?' in type)}) : {type}", type)

    def widen(self, name):
        element, wide = self.network.element, self.network.wide
        op = "bitcast" if element == wide else "extsi" if wide == "i32" else "extf"
        return f"{name}w = arith.{op} {name} : {element} to {wide}"

    def generic(self, loops, operands, body):
        """Each operand is a value and its indices. The body gets %a, %b and %c, and gives %r."""
        *inputs, output = (value for value, _ in operands)
        maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(at)})>" for _, at in operands)
        kinds = ('"parallel"' if loop in operands[-1][1] else '"reduction"' for loop in loops)
        elements = [type[:-1].replace("<", "x").split("x")[-1] for _, type in (*inputs, output)]
        names, types = (", ".join(each) for each in zip(*inputs, strict=True))
        text = f"""linalg.generic
            {{indexing_maps = [{", ".join(maps)}], iterator_types = [{", ".join(kinds)}]}}
            ins({names} : {types}) outs({" : ".join(output)}) {{
          ^bb0({", ".join(f"%{x}: {each}" for x, each in zip("abc", elements, strict=False))}):
            {" ".join(body)} linalg.yield %r : {elements[-1]}
          }} -> {output[1]}"""
        return self.emit(text, output[1])

    def map(self, sizes, inputs, element, body):
        layout = self.network.layout
        return self.generic(
            layout, [*inputs, (self.empty(self.type(sizes, layout, element)), layout)], body
        )

    def folded(self, value, sizes):
        element, (seven, three) = self.network.element, (self.number(n, "i32") for n in (7, 3))
        first = "fptosi %a : f32" if self.kind == "f" else "bitcast %a : i32"
        last = {"i32": "bitcast", "i16": "trunci", "i8": "trunci"}.get(element, "sitofp")
        body = [
            f"%whole = arith.{first} to i32",
            f"%low = arith.andi %whole, {seven} : i32",
            f"%small = arith.subi %low, {three} : i32",
            f"%r = arith.{last} %small : i32 to {element}",
        ]
        return self.map(sizes, [(value, self.network.layout)], element, body)

    def pad(self, value, layer, sizes):
        layout, element = self.network.layout, self.network.element
        low, high = (
            [layer.padding[dict(_PADS)[axis] + side] if axis in "hw" else 0 for axis in layout]
            for side in (0, 1)
        )
        type = self.type(layer.padded(sizes), layout, element)
        text = f"""tensor.pad {value[0]} low{low} high{high} {{
          ^bb0(%i: index, %j: index, %k: index, %l: index):
            tensor.yield {self.number(layer.fill, element)} : {element}
          }} : {value[1]} to {type}"""
        return self.emit(text, type)

    def sums(self, image, layer, filters, before, after):
        network, wide = self.network, self.network.wide
        steps = zip("hw", "yx", layer.strides, layer.dilations, strict=True)
        indices = {axis: f"{axis} * {step} + {tap} * {gap}" for axis, tap, step, gap in steps}
        add = f"%r = arith.add{self.kind} %c, %term : {wide}"
        if filters is None:
            window = (
                self.empty(f"tensor<{layer.window[0]}x{layer.window[1]}x{network.element}>"),
                "yx",
            )
            maximum = f"%r = arith.{'maxsi' if wide == 'i32' else 'maximumf'} %c, %aw : {wide}"
            body = [self.widen("%a"), maximum if layer.op == "max" else add.replace("%term", "%aw")]
            start = self.filled(self.type(after, network.layout, wide), -99 * (layer.op == "max"))
            read = image, [indices.get(axis, axis) for axis in network.layout]
            return self.generic("nchwyx", [read, window, (start, network.layout)], body)

        own = dict(zip("gfcyx", filters.shape, strict=True))
        type, split = self.type(own, own, network.element), network.layout.replace("c", "gc")
        if network.has_stored_filters:
            digits = filters.astype(DTYPES[network.element]).tobytes().hex()
            weights = self.emit(f'arith.constant dense<"0x{digits}"> : {type}', type)
        else:
            weights = self.argument(type)
        groups = [
            [split.index(x) for x in ("gc" if axis == "c" else axis)] for axis in network.layout
        ]
        sizes = layer.padded(before) | own
        shape = ", ".join("%n" if x == "n" and network.is_dynamic else str(sizes[x]) for x in split)
        type = self.type(sizes, split, network.element)
        text = f"tensor.expand_shape {image[0]} {groups} output_shape [{shape}]"
        text += f" : {image[1]} into {type}"
        read = self.emit(text, type), [indices.get(axis, axis) for axis in split]
        result = split.replace("c", "f")
        start = self.filled(self.type(after | own, result, wide), 0)
        body = [
            *map(self.widen, ("%a", "%b")),
            f"%term = arith.mul{self.kind} %aw, %bw : {wide}",
            add,
        ]
        sums = self.generic("ngfhwcyx", [read, (weights, "gfcyx"), (start, result)], body)
        type = self.type(after, network.layout, wide)
        return self.emit(f"tensor.collapse_shape {sums[0]} {groups} : {sums[1]} into {type}", type)

    def filled(self, type, value):
        wide = self.network.wide
        scalar, (empty, _) = self.number(value, wide), self.empty(type)
        return self.emit(
            f"linalg.fill ins({scalar} : {wide}) outs({empty} : {type}) -> {type}", type
        )
