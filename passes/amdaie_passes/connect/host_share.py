"""Narrow the host's side of a copy to the elements that belong to one part of a buffer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from xdsl.builder import Builder
from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint

from amdaie_passes.connect.cut import CannotCut, Selection
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.slices import Slice, listed


@dataclass(frozen=True)
class _Axis:
    offset: Index
    size: int
    stride: Index | Polynomial
    shift: int | None = None
    """Steps to add to the offset, on an axis that was narrowed."""


class HostShare:
    """Making one changes no IR, and raises `CannotCut` where the share is no strided slice."""

    def __init__(self, whole: Slice, sizes: Sequence[int], selections: Iterable[Selection]) -> None:
        self._axes = list(map(_Axis, whole.offsets, sizes, whole.strides))
        for selection in selections:
            self._axes = _select(self._axes, selection)
        _fold_shifts(self._axes)

    def materialize(self, builder: Builder) -> Slice:
        offsets = (a.offset if a.shift is None else _shifted(a.offset, a.shift) for a in self._axes)
        return Slice(
            [listed(offset, builder) for offset in offsets],
            [axis.size for axis in self._axes],
            [listed(axis.stride, builder) for axis in self._axes],
        )


def _select(axes: Sequence[_Axis], selection: Selection) -> list[_Axis]:
    runs, pieces, kept = selection
    selected: list[_Axis] = []
    for axis in axes:
        if runs % axis.size == 0:
            runs //= axis.size
            selected.append(axis)
            continue
        if runs == pieces == 1:
            selected.append(axis)
            continue
        run, ragged = divmod(axis.size, runs)
        count = min(run, pieces)
        if ragged or run % count or pieces % count:
            break
        if runs > 1:
            selected.append(_Axis(0, runs, Polynomial.of(axis.stride) * run))
        runs, pieces, size = 1, pieces // count, run // count
        piece, kept = divmod(kept, pieces)
        selected.append(replace(axis, size=size, shift=(axis.shift or 0) + piece * size))
    else:
        if runs == pieces == 1:
            return selected
    raise CannotCut("the host's dimensions do not divide where the buffer does")


def _fold_shifts(axes: list[_Axis]) -> None:
    """An axis that only counted blocks of another hands its shift to that one."""
    for index, axis in enumerate(axes):
        if axis.size > 1 or axis.shift is None:
            continue
        for other_index, other in enumerate(axes):
            block = Polynomial.of(other.stride) * other.size
            if other.size > 1 and block == Polynomial.of(axis.stride):
                shift = (other.shift or 0) + axis.shift * other.size
                axes[other_index] = replace(other, shift=shift)
                axes[index] = replace(axis, shift=None)
                break


def _shifted(offset: Index, shift: int) -> Index:
    if (constant := Polynomial.of(offset).constant) is not None:
        return constant + shift
    assert isinstance(offset, SSAValue)
    operands: Sequence[SSAValue] = [offset]
    before = AffineMap.identity(1)
    if isinstance(offset.owner, affine.ApplyOp):
        operands, before = offset.owner.operands, offset.owner.map.data
    after = AffineMap(before.num_dims, before.num_symbols, (before.results[0] + shift,))
    return builder_at(offset).insert(affine.ApplyOp(operands, AffineMapAttr(after))).result


def builder_at(value: SSAValue) -> Builder:
    """Index arithmetic that takes the place of `value` goes here, so it stays in the same loops."""
    if isinstance(value.owner, Block):
        return Builder(InsertPoint.at_start(value.owner))
    if isinstance(value.owner, affine.ApplyOp):
        return Builder(InsertPoint.before(value.owner))
    return Builder(InsertPoint.after(value.owner))
