"""A kernel's Python computes on these: tiles, and the sizes of its arrays."""

import operator
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import bf16, f32, i1, i8, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_flow.tile.dtypes import DTYPES, DType, element_type
from amdaie_flow.tile.trace import Dimension, Trace
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.tl.types import described
from amdaie_passes.errors import Error

_RANKS: Sequence[Attribute] = (i1, i8, i32, bf16, f32)
_FLOATS = (bf16, f32)
_MOST_FACTORS = 8


def _forward(name: str) -> Callable[[Any, object], Any]:
    return lambda self, other: apply(name, self, other)


def _reflected(name: str) -> Callable[[Any, object], Any]:
    return lambda self, other: apply(name, other, self)


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[["Tile", object], "Tile"]:
    def update(self: "Tile", other: object) -> "Tile":
        result: Tile = operation(self, other)
        if self.is_number:
            return result
        if result.element in _FLOATS and self.element not in _FLOATS:
            raise Error(f"a tile of {self.element} cannot take a float in place; use .astype")
        self[...] = result
        return self

    return update


class Arithmetic:
    """Whatever has these operators can be turned into a tile."""

    __array_ufunc__: Any = None

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")

    def __neg__(self) -> "Tile":
        return apply("negative", self)

    def as_tile(self) -> "Tile":
        raise NotImplementedError


class Tile(Arithmetic):
    """A view, such as `.T`, shares its tile's value, and so sees updates as NumPy's does."""

    def __init__(
        self, value: SSAValue, *, is_number: bool = False, order: Sequence[int] | None = None
    ) -> None:
        self.base, self._order = value, order
        self.is_number = is_number
        """As a number of Python's does, it takes the type of the tile that it meets."""

    def as_tile(self) -> "Tile":
        return self

    @property
    def value(self) -> SSAValue:
        if self._order is None:
            return self.base
        return Trace.current().value(tl.ViewOp(self.base, self._order))

    @property
    def axes(self) -> tl.Shape:
        shape = tl.shape_of(self.base)
        return shape if self._order is None else tl.ViewOp.shape_for(shape, self._order)

    @property
    def element(self) -> Attribute:
        return tl.element_of(self.base)

    @property
    def dtype(self) -> DType:
        return DTYPES[self.element]

    @property
    def shape(self) -> tuple[object, ...]:
        indices = {name: x for scope in Trace.current().scopes for name, x in scope.indices.items()}
        return tuple(indices.get(x, x) if isinstance(x, str) else x for x in self.axes)

    def __repr__(self) -> str:
        return f"<tile of {self.element}, {described(self.axes)}>"

    def converted(self, element: Attribute, shape: tl.Shape = ()) -> SSAValue:
        """Gives a new value, broadcast to `shape` if there is one."""
        if shape and tl.broadcast(shape, self.axes) != shape:
            raise Error(f"a tile of shape {described(self.axes)} does not fit {described(shape)}")
        return Trace.current().value(tl.MapOp("convert", [self.value], element, shape))

    def in_type(self, element: Attribute) -> SSAValue:
        return self.value if element == self.element else self.converted(element)

    def astype(self, dtype: object) -> "Tile":
        return Tile(self.converted(element_type(dtype)))

    # Views.

    def viewed(self, order: Sequence[int]) -> "Tile":
        own = range(len(self.axes)) if self._order is None else self._order
        return Tile(self.base, order=[x if x == tl.NEW_AXIS else own[x] for x in order])

    @property
    def T(self) -> "Tile":
        return self.viewed(range(len(self.axes))[::-1])

    @property
    def mT(self) -> "Tile":
        order = list(range(len(self.axes)))
        return self.viewed(order[:-2] + order[:-3:-1])

    def __getitem__(self, key: object) -> "Tile":
        axes, order = list(range(len(self.axes))), []
        parts = key if isinstance(key, tuple) else (key,)
        for number, part in enumerate(parts):
            if part is None:
                order.append(tl.NEW_AXIS)
            elif part is Ellipsis:
                while len(axes) > sum(map(is_whole, parts[number:])):
                    order.append(axes.pop(0))
            elif is_whole(part) and axes:
                order.append(axes.pop(0))
            else:
                raise Error("a tile is indexed only by None, and by a `:` for each of its axes")
        return self.viewed(order + axes)

    def __setitem__(self, key: object, source: object) -> None:
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is Ellipsis or is_whole(part) for part in parts):
            raise Error("a tile is updated as a whole, by x[...] =")
        if self._order is not None and list(self._order) != list(range(len(self._order))):
            raise Error("update the tile itself, not a transposed or widened view of it")
        if self.is_number:
            raise Error("a size cannot change; make a tile of it with tl.full")
        Trace.current().check_visible(self.base)
        if source is not self:
            value = tile_of(source).converted(self.element, tl.shape_of(self.base))
            if value.type != self.base.type:
                raise Error(f"a tile of shape {described(tl.shape_of(value))} does not fit ()")
            Trace.current().add(tl.AssignOp(value, self.base))

    # Operators.

    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")
    __and__, __or__ = _forward("logical_and"), _forward("logical_or")
    __iadd__, __isub__ = _in_place(operator.add), _in_place(operator.sub)
    __imul__, __itruediv__ = _in_place(operator.mul), _in_place(operator.truediv)

    def __abs__(self) -> "Tile":
        return apply("absolute", self)

    def __invert__(self) -> "Tile":
        if self.element != i1:
            raise Error(f"~ takes a comparison's result, not {self.element}")
        return apply("equal", self, 0)

    def __pow__(self, exponent: object) -> "Tile":
        if isinstance(exponent, Real) and exponent in (0.5, -0.5):
            return apply("sqrt" if exponent == 0.5 else "rsqrt", self)
        if not (isinstance(exponent, int) and 1 <= exponent <= _MOST_FACTORS):
            raise Error(f"an exponent is 0.5, -0.5, or a whole number from 1 to {_MOST_FACTORS}")
        power: Tile = self * (
            1 if exponent == 1 else self if exponent == 2 else self ** (exponent - 1)
        )
        return power

    def __matmul__(self, other: object) -> "Tile":
        return matmul(self, tile_of(other))

    def _refuse_as_python_value(self, *_: object, **__: object) -> NoReturn:
        raise Error(
            "Python cannot branch on a tile or read it, since only the cores know its data; "
            "choose between tiles with tl.where"
        )

    __bool__ = __int__ = __float__ = __index__ = __iter__ = __array__ = _refuse_as_python_value


def _specialising(operation: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: "Size", *others: object) -> Any:
        if any(isinstance(each, Tile) for each in others):
            return NotImplemented
        return operation(
            *(x.dimension.fixed() if isinstance(x, Size) else x for x in (self, *others))
        )

    return method


class Size(Arithmetic):
    """In `+ - * /` it stays a run-time value. Any other use as a number compiles it in."""

    def __init__(self, dimension: Dimension) -> None:
        self.dimension = dimension

    def as_tile(self) -> Tile:
        source, size = self.dimension.source, self.dimension.size
        op = tl.SizeOp(*source) if source else tl.ConstantOp(size, ())
        return Tile(Trace.current().value(op), is_number=True)

    def __repr__(self) -> str:
        return str(self.dimension.size)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Size) and other.dimension.size == self.dimension.size:
            self.dimension.merge(other.dimension)
            return True
        return _specialising(operator.eq)(self, other)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: object) -> Any:
        return _specialising(getattr(ufunc, method))(*operands)

    __index__ = __int__ = __hash__ = _specialising(int)
    __float__, __bool__ = _specialising(float), _specialising(bool)
    __lt__, __le__ = _specialising(operator.lt), _specialising(operator.le)
    __gt__, __ge__ = _specialising(operator.gt), _specialising(operator.ge)
    __floordiv__, __mod__ = _specialising(operator.floordiv), _specialising(operator.mod)
    __pow__ = _specialising(operator.pow)


def is_whole(part: object) -> bool:
    return isinstance(part, slice) and part.start is part.stop is part.step is None


def constant(number: object, shape: tl.Shape = ()) -> Tile:
    if isinstance(number, Integral | np.bool_) and -(2**31) <= int(number) < 2**31:
        op = tl.ConstantOp(int(number), shape)
    elif isinstance(number, Real | DTYPES[bf16].type):
        with np.errstate(over="ignore"):
            op = tl.ConstantOp(float(np.float32(number)), shape)
    else:
        raise Error(f"a kernel computes on tiles and numbers, not on {type(number).__name__}")
    return Tile(Trace.current().value(op), is_number=True)


def tile_of(thing: object) -> Tile:
    return thing.as_tile() if isinstance(thing, Arithmetic) else constant(thing)


def _common_type(tiles: Sequence[Tile]) -> Attribute:
    """This is NumPy's promotion, but that nothing is wider than 32 bits."""
    typed = {each.element for each in tiles if not each.is_number}
    common = f32 if {i32, bf16} <= typed else max(typed, key=_RANKS.index, default=i1)
    for number in (each for each in tiles if each.is_number and common not in _FLOATS):
        op = number.base.owner
        is_byte = (
            isinstance(op, tl.ConstantOp) and number.element == i32 and -128 <= op.number < 128
        )
        if not (is_byte and common == i8):
            common = max(common, number.element, key=_RANKS.index)
    return common


def apply(name: str, *operands: object) -> Tile:
    """Narrow elements are computed on in 32 bits, and the result is rounded or wrapped once."""
    tiles = list(map(tile_of, operands))
    condition = [tiles.pop(0).in_type(i1)] if name == "where" else []
    signatures, common = tl.FUNCTIONS[name].signatures, _common_type(tiles)
    if common == i1 and name in ("add", "subtract", "negative"):
        raise Error(f"cannot {name} the results of comparisons; use .astype, or & and |")
    wide: Attribute = f32 if common in _FLOATS else i32
    if name.startswith("logical"):
        wide = common
    elif all(each[-2] == f32 for each in signatures):
        wide, common = f32, common if common in _FLOATS else f32
    is_test = signatures[0][-1] == i1
    values = [*condition, *(each.in_type(wide) for each in tiles)]
    result = Tile(Trace.current().value(tl.MapOp(name, values, i1 if is_test else wide)))
    is_number = not condition and not is_test and all(each.is_number for each in tiles)
    return result if is_test else Tile(result.in_type(common), is_number=is_number)


def matmul(lhs: Tile, rhs: Tile) -> Tile:
    """As in NumPy, a vector is a row on the left and a column on the right."""
    left = lhs[None, :] if len(lhs.axes) == 1 else lhs
    right = rhs[:, None] if len(rhs.axes) == 1 else rhs
    product = Tile(Trace.current().value(tl.MatmulOp(left.value, right.value)))
    *batch, row, column = range(len(product.axes))
    kept = [*batch, *[row] * (left is lhs), *[column] * (right is rhs)]
    return product if left is lhs and right is rhs else Tile(product.viewed(kept).value)
