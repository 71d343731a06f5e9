"""Runs a definition in NumPy, tile by tile. A ragged tile is simply smaller here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import bf16, f32, i8
from xdsl.ir import Attribute, Block, Operation, SSAValue

from amdaie_flow.tile.definition import Definition
from amdaie_flow.tile.dtypes import DTYPES
from amdaie_passes.building import type_of
from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error

Array = NDArray[Any]

_TILE_SIZE = 128
_PROBE_SIZE, _PROBE_TILE_SIZE = 7, 3


def evaluate(definition: Definition, inputs: Sequence[Array]) -> list[Array]:
    kernel = definition.kernel
    tile_sizes = {name: loop.tile_size or _TILE_SIZE for name, loop in kernel.loops.items()}
    sizes = definition.sizes([each.shape for each in inputs])
    return _Interpreter(kernel, sizes, tile_sizes, DTYPES, lambda size: size).run(inputs)


@lru_cache(256)
def check_independent_of_tile_sizes(source: str) -> None:
    """The planner may choose any tile size, so the result must be the same for all.

    No rule of syntax tells an online softmax from a wrong one. So this runs the kernel on small
    arrays in f64, with each free loop as one tile and then as three.
    """
    kernel, random = Definition.parse(source).kernel, np.random.default_rng(0)
    exact = DTYPES | dict.fromkeys((bf16, f32), np.dtype(np.float64))

    def shrunk(size: int) -> int:
        return 1 if size == 1 else _PROBE_SIZE

    sizes = {
        number: shrunk(size)
        for memory, numbers in kernel.dimensions.items()
        for number, size in zip(numbers, type_of(memory).get_shape(), strict=True)
    }
    free = [name for name, loop in kernel.loops.items() if not loop.tile_size]
    usual = {name: _PROBE_SIZE if name in free else _PROBE_TILE_SIZE for name in kernel.loops}
    # A logarithm or a root of negative numbers would hide any difference.
    for lowest in (-4, 1):
        inputs = [
            random.uniform(lowest, 5, [sizes[number] for number in kernel.dimensions[each]]).astype(
                exact[type_of(each).element_type]
            )
            for each in kernel.inputs
        ]
        expected = _Interpreter(kernel, sizes, usual, exact, shrunk).run(inputs)
        for name in free:
            cut = _Interpreter(kernel, sizes, usual | {name: _PROBE_TILE_SIZE}, exact, shrunk)
            pairs = zip(cut.run(inputs), expected, strict=True)
            if not all(np.allclose(*pair, rtol=1e-7, atol=1e-9, equal_nan=True) for pair in pairs):
                raise Error(
                    f"{kernel.place_of(kernel.loops[name].op)}: error: the result depends on the "
                    f"size of {name}'s tiles, which the planner chooses. Reduce over all of the "
                    "loop's trips, or fix the size with tile_sizes="
                )


class _Interpreter:
    def __init__(
        self,
        kernel: tl.KernelOp,
        sizes: Mapping[int, int],
        tile_sizes: Mapping[str, int],
        dtypes: Mapping[Attribute, np.dtype[Any]],
        whole: Callable[[int], int],
    ) -> None:
        """`whole` gives the extent that stands for a static size."""
        self._kernel, self._sizes, self._tile_sizes = kernel, sizes, tile_sizes
        self._dtypes, self._whole = dtypes, whole
        self._values: dict[SSAValue, Array] = {}
        self._trips: dict[str, range] = {}

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        kernel = self._kernel
        results = [
            np.zeros(
                [self._sizes[number] for number in kernel.dimensions[each]],
                self._dtypes[type_of(each).element_type],
            )
            for each in kernel.outputs
        ]
        self._values = dict(zip(kernel.operands, [*inputs, *results], strict=True))
        with np.errstate(all="ignore"):
            self._block(kernel.body.block)
        return results

    def _block(self, block: Block) -> None:
        values = self._values
        for op in block.ops:
            match op:
                case tl.TilesOp():
                    for trip in product(*map(self._tiles, op.loops.items())):
                        self._trips.update(zip(op.loops, trip, strict=True))
                        self._block(op.body.block)
                case tl.StoreOp():
                    values[op.memory][self._index(op.tile)] = values[op.tile]
                case tl.AssignOp():
                    values[op.target] = values[op.source]
                case _:
                    values[op.results[0]] = self._typed(self._compute(op), op.results[0])

    def _tiles(self, named: tuple[str, tl.Loop]) -> Iterator[range]:
        name, loop = named
        size, step = self._kernel.size(loop.size, self._sizes), self._tile_sizes[name]
        size = self._whole(size) if isinstance(loop.size.owner, tl.ConstantOp) else size
        return (range(start, min(start + step, size)) for start in range(0, size, step))

    def _compute(self, op: Operation) -> Any:
        operands = [self._values[each] for each in op.operands]
        match op:
            case tl.ConstantOp():
                return op.number
            case tl.SizeOp():
                return self._kernel.size(op.result, self._sizes)
            case tl.LoadOp():
                return operands[0][self._index(op.result)]
            case tl.MapOp():
                return tl.FUNCTIONS[op.function.data].evaluate(*operands)
            case tl.ViewOp():
                kept = [axis for axis in op.order if axis != tl.NEW_AXIS]
                moved = np.moveaxis(operands[0], kept, range(len(kept)))
                return moved.reshape(self._shape(op.result))
            case tl.ReduceOp():
                return getattr(np, op.combiner.data).reduce(operands[0], op.axis, keepdims=True)
        wide = self._dtypes[tl.element_of(op.results[0])]
        return np.matmul(*(each.astype(wide) for each in operands))

    def _typed(self, result: Any, value: SSAValue) -> Array:
        """A float becomes an i8 by way of an i32, as on the cores."""
        element = tl.element_of(value)
        array = np.asarray(result).astype(np.int32) if element == i8 else np.asarray(result)
        return np.broadcast_to(array.astype(self._dtypes[element], copy=False), self._shape(value))

    def _ranges(self, tile: SSAValue) -> list[range]:
        axes = tl.shape_of(tile)
        return [self._trips[x] if isinstance(x, str) else range(self._whole(x)) for x in axes]

    def _shape(self, tile: SSAValue) -> list[int]:
        return list(map(len, self._ranges(tile)))

    def _index(self, tile: SSAValue) -> tuple[slice, ...]:
        return tuple(slice(each.start, each.stop) for each in self._ranges(tile))
