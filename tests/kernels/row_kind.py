"""A whole kind of kernel, written by the recipe in docs/architecture.md.

It takes one elementwise `linalg.generic` on two matrices of bf16, in a function that is marked
`test.minus_row_max`, and subtracts each row's maximum from the generic's result.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Block

from amdaie_passes import tile
from amdaie_passes.integers import ceil_div


@dataclass(frozen=True, eq=False)
class Rows(tile.Kernel):
    generic: GenericOp

    @property
    def operands(self):
        return [tile.Operand(value, (0, 1)) for value in self.generic.operands]

    @property
    def width(self):
        return self.size((1,))

    def family(self, strategy):
        return self.width

    @property
    def program(self):
        return {self.generic: 2048}


@dataclass(frozen=True)
class RowsPlan(tile.Plan):
    m: int
    columns: int


def match(function):
    if "test.minus_row_max" not in function.attributes:
        return None
    generics = [op for op in function.body.ops if isinstance(op, GenericOp)]
    return Rows(function, generics[0]) if generics else None


def plans(search, kernels):
    tiles = search.varied(RowsPlan.ones(), [{"m": m} for m in (8, 16, 32, 64)])
    yield 0, search.varied(tiles, [{"columns": 1 + more} for more in range(search.columns)])


def wiring(rows, plan):
    grid, mac = tile.Grid({"core": plan.columns}, rows=1), rows.target.mac_shapes["bf16"]
    shape = plan.m, rows.width
    inputs = [
        tile.Stream(tile.strips(name, bf16, *shape, mac.k, depth=2), shape, split=("core",))
        for name in ("a", "b")
    ]
    output = tile.output_stream("y", grid, (1, plan.m, mac.n), rows.width, element_bytes=4)
    private = [tile.strips("x", f32, *shape, mac.n), tile.Buffer("row_max", f32, (plan.m,))]
    waves = ceil_div(rows.size((0,)), plan.m * plan.columns)
    return tile.Wiring(grid, inputs, output, private, stack_bytes=1024, waves=waves)


def cost(search, rows, plans):
    wired = wiring(rows, plans)
    transfers = tile.Transfers(rows, wired, search.timing)
    traffic = [transfers.of(stream, stream.part_bytes) for stream in wired.connected]
    return wired.waves * np.maximum(transfers.cycles(*traffic), plans.m * rows.width)


def emit(array, rows, plan):
    sizes, block = tile.loop_sizes(array, rows.operands), plan.m * plan.columns
    a, b, y = (tile.Tiling(o, [(0,), (1,)], [block, 1]).stage(array, sizes) for o in rows.operands)
    width = rows.target.mac_shapes["bf16"].n
    leaving = tile.strips("y", f32, plan.m, width, width)
    with array.waves([array.count(y.sizes[0], block)], plan.m * rows.width) as (wave,):

        def position(core):
            return wave * block + core["core"] * plan.m, 0

        array.fetch("a", a, position)
        array.fetch("b", b, position)
        for core in array.cores():
            x, row_max = core.private("x"), core.private("row_max")
            core.map("combine", rows.generic.body.block, [core.read("a"), core.read("b")], x)
            core.reduce("row_max", _MAXIMUM, -inf, [x], row_max)
            with core.loop(0, rows.width // width) as number:
                part = core.part(x, leaving.shape, number)
                core.map("subtract", _SUBTRACT, [part, row_max], core.write("y", leaving.type))
        array.store("y", y, position)


def _scalar(op, arguments):
    block = Block(arg_types=[f32] * arguments)
    block.add_ops([result := op(*block.args[:2]), YieldOp(result)])
    return block


_MAXIMUM, _SUBTRACT = _scalar(arith.MaximumfOp, 2), _scalar(arith.SubfOp, 3)

ROWS = tile.Kind("rows", RowsPlan, match, plans, wiring, cost, emit)
