"""A kernel's arguments and results lie in the host's memory, and indexing one gives a tile."""

from collections.abc import Iterator, Sequence
from numbers import Integral

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from amdaie_flow.tile.dtypes import DTYPES, DType, element_type
from amdaie_flow.tile.loops import Index, trips
from amdaie_flow.tile.trace import Dimension, Scope, Trace
from amdaie_flow.tile.values import Arithmetic, Size, Tile, is_whole, tile_of
from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error


class Array(Arithmetic):
    def __init__(self, name: str, dimensions: Sequence[Dimension], element: Attribute) -> None:
        arguments = Trace.current().arguments
        memory = MemRefType(element, [each.size for each in dimensions])
        self.memory: SSAValue = arguments.insert_arg(memory, len(arguments.args))
        self.name, self.dimensions, self.element = name, dimensions, element

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(map(Size, self.dimensions))

    @property
    def ndim(self) -> int:
        return len(self.dimensions)

    @property
    def dtype(self) -> DType:
        return DTYPES[self.element]

    def as_tile(self) -> Tile:
        raise Error(f"{self.name} is a whole array; index it to get a tile")

    def __getitem__(self, key: object) -> Tile:
        parts = key if isinstance(key, tuple) else (key,)
        tile = self._tile(self._axes(tuple(each for each in parts if each is not None)))
        view = tuple(x if x is None or x is Ellipsis else slice(None) for x in parts)
        return tile[view] if any(each is None for each in parts) else tile

    def __setitem__(self, key: object, source: object) -> None:
        raise Error(f"{self.name} is an argument, and stays as it is; write to a tl.empty")

    def _tile(self, axes: tl.Shape) -> Tile:
        return Tile(Trace.current().value(tl.LoadOp(self.memory, axes)))

    def _axes(self, key: object) -> tl.Shape:
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((n for n, each in enumerate(parts) if each is Ellipsis), len(parts))
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts[:at]) - len(parts[at + 1 :]))
        if len(parts) != self.ndim:
            raise Error(f"{self.name} has {self.ndim} axes, but {len(parts)} indices")
        return tuple(map(self._axis, range(self.ndim), parts))

    def _axis(self, number: int, part: object) -> tl.Axis:
        dimension = self.dimensions[number]
        if is_whole(part):
            return dimension.fixed()
        if not isinstance(part, Index):
            raise Error(
                f"an array is indexed by the variables of tl.tiles and by `:`, not {part!r}"
            )
        if part.dimension.size != dimension.size:
            raise Error(
                f"{self.name} has size {dimension.size} along axis {number}, "
                f"but {part.name} runs over {part.dimension.size}"
            )
        part.dimension.merge(dimension)
        return _axis_of(part)


class Output(Array):
    """A tile of it stays on the core until its trip ends, and can be updated until then."""

    def __init__(self, dimensions: Sequence[Dimension], element: Attribute, fill: object) -> None:
        super().__init__("the result", dimensions, element)
        self.index: tl.Shape | None = None
        self._fill = fill

    def as_tile(self) -> Tile:
        if self._fill is None or self.index is not None:
            return super().as_tile()
        return Tile(tile_of(self._fill).converted(self.element, self._axes(...)))

    def __iadd__(self, _: object) -> "Output":
        raise Error(
            "this was made before the outermost loop, whose trips run on different cores and "
            "cannot carry a value; make it inside that loop"
        )

    __isub__ = __imul__ = __itruediv__ = __iadd__

    def __setitem__(self, key: object, source: object) -> None:
        axes, trace = self._axes(key), Trace.current()
        home = self._home(axes)
        if home is trace.scopes[-1] and self.memory not in home.written:
            value = tile_of(source).converted(self.element, axes)
        else:
            value = (tile := self._held(home, axes)).base
            tile[...] = tile if isinstance(source, Tile) and source.value is value else source
        home.written[self.memory] = value, trace.line

    def _tile(self, axes: tl.Shape) -> Tile:
        home = self._home(axes)
        if self._fill is None and self.memory not in home.written:
            raise Error("this reads a result before it is written; make the result with tl.zeros")
        return self._held(home, axes)

    def _home(self, axes: tl.Shape) -> Scope:
        """Gives the innermost loop that indexes the tile."""
        scopes = Trace.current().scopes
        if self.index not in (None, axes):
            raise Error("a result is written by the tiles of one loop, and this is another")
        depth = max((n for n, x in enumerate(scopes) if x.indices.keys() & axes), default=1)
        ops = (each.block.parent_op() for each in scopes[: depth + 1])
        loops = (x.loops.items() for x in ops if isinstance(x, tl.TilesOp))
        tl.StoreOp.check_index(axes, {name: loop for each in loops for name, loop in each})
        self.index = axes
        return scopes[depth]

    def _held(self, home: Scope, axes: tl.Shape) -> Tile:
        trace = Trace.current()
        if self.memory not in home.written:
            with trace.at_start_of(home):
                fill = tile_of(0 if self._fill is None else self._fill)
                value = fill.converted(self.element, axes)
            home.written[self.memory] = value, trace.line
        return Tile(home.written[self.memory][0])


def _axis_of(part: object) -> tl.Axis:
    if not isinstance(part, Index):
        return _dimension_of(part).fixed()
    if not any(part.name in scope.indices for scope in Trace.current().scopes):
        raise Error(f"the loop over {part.name} has ended")
    return part.name


def _dimension_of(size: object) -> Dimension:
    if isinstance(size, Size):
        return size.dimension
    if isinstance(size, Integral) and 0 <= int(size) < 2**31:
        return Dimension(int(size), is_static=True)
    raise Error(f"a size is an entry of an array's shape, or a whole number, not {size!r}")


def _listed(shape: object) -> Sequence[object]:
    return shape if isinstance(shape, tuple | list) else [shape]


def tiles(*sizes: object) -> Iterator[Index | tuple[Index, ...]]:
    """Loop over the tiles of these sizes. A kernel's outermost loop is spread over the cores."""
    if not sizes:
        raise Error("tl.tiles needs a size")
    return trips(list(map(_dimension_of, sizes)))


def empty(shape: object, dtype: object) -> Output | Tile:
    """Make a result before the outermost loop, or a tile within it."""
    return full(shape, None if len(Trace.current().scopes) == 1 else 0, dtype)


def zeros(shape: object, dtype: object) -> Output | Tile:
    return full(shape, 0, dtype)


def full(shape: object, value: object, dtype: object) -> Output | Tile:
    element = element_type(dtype)
    if len(Trace.current().scopes) == 1:
        return Output(list(map(_dimension_of, _listed(shape))), element, value)
    return Tile(tile_of(value).converted(element, tuple(map(_axis_of, _listed(shape)))))
