"""These functions of tiles do what NumPy's of the same names do."""

from numbers import Integral

from xdsl.dialects.builtin import bf16, f32, i32

from amdaie_flow.tile.trace import Trace
from amdaie_flow.tile.values import Tile, apply, tile_of
from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error


def maximum(x: object, y: object) -> Tile:
    return apply("maximum", x, y)


def minimum(x: object, y: object) -> Tile:
    return apply("minimum", x, y)


def where(condition: object, x: object, y: object) -> Tile:
    return apply("where", condition, x, y)


def exp(x: object) -> Tile:
    return apply("exp", x)


def log(x: object) -> Tile:
    return apply("log", x)


def tanh(x: object) -> Tile:
    return apply("tanh", x)


def sqrt(x: object) -> Tile:
    return apply("sqrt", x)


def rsqrt(x: object) -> Tile:
    return apply("rsqrt", x)


def sum(x: object, axis: int, keepdims: bool = False) -> Tile:
    """The result is f32 or i32, whatever the tile's type."""
    return _reduce("add", tile_of(x), axis, keepdims)


def max(x: object, axis: int, keepdims: bool = False) -> Tile:
    tile = tile_of(x)
    return Tile(_reduce("maximum", tile, axis, keepdims).in_type(tile.element))


def _reduce(combiner: str, tile: Tile, axis: int, keepdims: bool) -> Tile:
    rank = len(tile.axes)
    if not (isinstance(axis, Integral) and -rank <= axis < rank):
        raise Error(f"a tile with {rank} axes has no axis {axis!r}")
    axis, wide = int(axis) % rank, tile.in_type(f32 if tile.element in (bf16, f32) else i32)
    result = Tile(Trace.current().value(tl.ReduceOp(combiner, wide, axis)))
    return result if keepdims else Tile(result.viewed([*range(axis), *range(axis + 1, rank)]).value)
