"""After split and combine, each core still computes on its own tile of the third operand.

The designs' cores send that tile straight back, so the emulator shows what they were given.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_flow import backend
from amdaie_flow.emulator import Emulator
from amdaie_passes import pipeline
from amdaie_passes.text import parse
from tests.runtime.direct import BareDevice, DirectKernel


@dataclass
class Design:
    rows: int
    columns: int
    objects: int
    """Of the carriers, in a core, to one in a memory tile."""
    strip: int
    """The carriers' objects are 4 x 8 words, which a memory tile cuts into strips this wide."""
    element: str
    tile: tuple
    tile_strip: int
    shared: str
    """Which cores want the same tile."""
    row_major: bool
    """The memory tile holds the tiles side by side in rows, and not one after the other."""

    @property
    def host_shape(self):
        return self.rows * self.tile[0], self.columns * self.tile[1]

    def text(self):
        (m, n), (height, width), run = self.tile, self.host_shape, 8 * self.objects
        lines, types = [], {}

        def fifo(name, memory, tiles=(), source=None):
            types[name] = f"!amdaie.logicalobjectfifo<{memory}, 2>"
            if source is None:
                lines.append(f"%{name}_memory = memref.alloc() : {memory}")
            places = ", ".join(f"%t{column}_{row}" for column, row in tiles)
            lines.append(
                f"%{name} = amdaie.logicalobjectfifo.from_memref %{source or name + '_memory'},"
                f" {{{places}}} : {memory} -> {types[name]}"
            )

        def copy(target, into, source, out_of):
            a, b = (
                " ".join(str([d[k] for d in walk]) for k in range(3)) for walk in (into, out_of)
            )
            lines.append(
                f"%{target}_{source} = amdaie.dma_cpy_nd(%{target}{a}, %{source}{b})"
                f" : ({types[target]}, {types[source]})"
            )
            return f"%{target}_{source}"

        def access(name, how, memory):
            return f"amdaie.logicalobjectfifo.access(%{name}, {how}) : {types[name]} -> {memory}"

        cores = list(product(range(self.columns), range(self.rows)))
        lines += [f"%i{number} = arith.constant {number} : index" for number in range(6)]
        lines += [f"%t{c}_{r} = amdaie.tile(%i{c}, %i{r + 2})" for c, r in cores]
        filler, operand = f"memref<{4 * run}xi32>", f"memref<{height}x{width}x{self.element}>"
        result = f"memref<{len(cores)}x{m * n}x{self.element}>"
        for name, memory in [("x", filler), ("c", operand), ("y", result)]:
            fifo(f"{name}h", memory, source=name)

        inputs = {core: [] for core in cores}
        for axis, count in enumerate([self.columns, self.rows]):
            for number in range(count):
                name, receivers = f"f{axis}{number}", [c for c in cores if c[axis] == number]
                fifo(f"{name}l2", f"memref<{4 * run}xi32, 1>")
                fifo(name, "memref<32xi32, 2>", receivers)
                copy(f"{name}l2", [], "xh", [])
                strips = [(0, run // self.strip, self.strip), (0, 4, run), (0, self.strip, 1)]
                forward = copy(name, [], f"{name}l2", strips)
                for core in receivers:
                    inputs[core].append((name, forward))

        l1, w = f"memref<{m * n}x{self.element}, 2>", self.tile_strip
        grid = [(0, self.columns, self.rows * m * n), (0, self.rows, m * n)]
        pitch = width if self.row_major else n
        if self.row_major:
            grid = [(0, self.columns, n), (0, self.rows, m * width)]
        fifo("cl2", f"memref<{self.columns}x{self.rows}x{m}x{n}x{self.element}, 1>")
        across, down = n * (self.shared != "row"), m * width * (self.shared != "column")
        tiles = [(0, self.columns, across), (0, self.rows, down), (0, m, width), (0, n, 1)]
        copy("cl2", [*grid, (0, m, pitch), (0, n, 1)], "ch", tiles)
        for number, (column, row) in enumerate(cores):
            name, mine = f"{column}{row}", [(column, 1, grid[0][2]), (row, 1, grid[1][2])]
            fifo(f"c{name}", l1, [(column, row)])
            fifo(f"y{name}", l1, [(column, row)])
            fifo(f"y{name}l2", l1.replace(", 2>", ", 1>"))
            extra = copy(f"c{name}", [], "cl2", [*mine, (0, n // w, w), (0, m, pitch), (0, w, 1)])
            out = copy(f"y{name}l2", [], f"y{name}", [])
            (a, a_copy), (b, b_copy) = inputs[column, row]
            lines += [
                f"amdaie.core(%t{column}_{row}, in : [{a_copy}, {b_copy}, {extra}],",
                f"out : [{out}]) {{",
                f"scf.for %step = %i0 to %i{self.objects} step %i1 {{",
                f"%a = {access(a, 'Read', 'memref<32xi32, 2>')}",
                f"%b = {access(b, 'Read', 'memref<32xi32, 2>')}",
                "}",
                f"%tile = {access(f'c{name}', 'Read', l1)}",
                f"%out = {access(f'y{name}', 'Write', l1)}",
                f"memref.copy %tile, %out : {l1} to {l1}",
                "amdaie.end }",
            ]
            copy("yh", [(number, 1, m * n), (0, m * n, 1)], f"y{name}l2", [])
        body = "\n".join(lines)
        return f"""module attributes {{hal.executable.target =
            #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
            {{target_device = "npu1", num_cols = 4, connections = "combine"}}>}} {{
            func.func @main(%x: {filler}, %c: {operand}, %y: {result}) {{ {body}
            return }} }}"""

    def expected(self, operand):
        (m, n), w = self.tile, self.tile_strip
        tiles = []
        for column, row in product(range(self.columns), range(self.rows)):
            top, left = row * m * (self.shared != "column"), column * n * (self.shared != "row")
            tile = operand[top : top + m, left : left + n]
            tiles.append(tile.reshape(m, n // w, w).transpose(1, 0, 2).ravel())
        return np.stack(tiles)


designs = st.builds(
    Design,
    rows=st.integers(1, 2),
    columns=st.integers(1, 3),
    objects=st.integers(1, 3),
    strip=st.sampled_from([2, 4, 8]),
    element=st.sampled_from(["i8", "i16", "i32"]),
    tile=st.sampled_from([(4, 16), (4, 48), (8, 8), (12, 16)]),
    tile_strip=st.sampled_from([4, 8]),
    shared=st.sampled_from(["none", "none", "row", "column"]),
    row_major=st.booleans(),
)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(designs)
def test_each_core_gets_its_own_tile(design):
    module = parse(design.text(), "design.mlir")
    pipeline.run(module)
    executable = backend.build(module)
    (kernel,), (configuration,) = executable.kernels, executable.configurations
    assert kernel.connections == "combine"

    dtype = np.dtype(design.element.replace("i", "int"))
    operand = np.random.default_rng(0).integers(-128, 128, design.host_shape).astype(dtype)
    wanted = design.expected(operand)
    arrays = [np.zeros(32 * design.objects, np.int32), operand, np.zeros_like(wanted)]
    npu = Emulator("npu1")
    npu.configure(configuration.pdi, configuration.cores)
    DirectKernel(executable, arrays).run(BareDevice(npu))
    np.testing.assert_array_equal(arrays[-1], wanted)
