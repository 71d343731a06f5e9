"""MLIR's rules for views of memrefs, which xDSL does not check.

Code generation reads a view's layout from its type, so a list that disagreed would be ignored.
"""

from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Operation

_Numbers = Sequence[int | None]
"""None is known only at run time."""


def view_fault(op: Operation) -> str | None:
    if not isinstance(op, memref.ReinterpretCastOp | memref.SubviewOp):
        return None
    source, result = op.source.type, op.result.type
    if not (isinstance(source, MemRefType) and isinstance(result, MemRefType)):
        return None
    offsets, sizes, strides = (
        _known(each.get_values())
        for each in (op.static_offsets, op.static_sizes, op.static_strides)
    )
    if isinstance(op, memref.ReinterpretCastOp):
        if len(offsets) != 1 or len(sizes) != len(strides):
            return "takes one offset, and a stride for each size"
    elif len(offsets) == len(sizes) == len(strides) == source.get_num_dims():
        pairs = zip(strides, _strides_of(source), strict=True)
        strides = [None if a is None or b is None else a * b for a, b in pairs]
    else:
        return "takes an offset, a size and a stride for each of the source's axes"
    listed = _long_axes(sizes, strides)
    typed = _long_axes(_known(result.get_shape()), _strides_of(result))
    if len(listed) != len(typed) or any(
        None not in (a, b) and a != b for a, b in zip(listed, typed, strict=True)
    ):
        return f"has sizes or strides that are not those of {result}"
    return None


def _known(numbers: Sequence[int]) -> _Numbers:
    return [None if number == DYNAMIC_INDEX else number for number in numbers]


def _strides_of(view: MemRefType) -> _Numbers:
    return view.get_strides() or [None] * view.get_num_dims()


def _long_axes(sizes: _Numbers, strides: _Numbers) -> _Numbers:
    """Return each size and its stride, but for sizes of 1, which a view may drop."""
    return [number for axis in zip(sizes, strides, strict=True) if axis[0] != 1 for number in axis]
