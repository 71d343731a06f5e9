"""The ops with `[offsets] [sizes] [strides]` lists have this in common."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, I64, DenseArrayBase, IndexType, i64
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    split_dynamic_index_list,
    verify_dynamic_index_list,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, IRDLOperation, prop_def, var_operand_def
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.patterns.polynomial import Index
from amdaie_passes.patterns.slices import Slice

_LISTS = ("offsets", "sizes", "strides")

Integers = DenseArrayBase[I64]


def integers(values: Sequence[int]) -> Integers:
    return DenseArrayBase.from_list(i64, values)


def split_indices(indices: Sequence[Index]) -> tuple[Integers, list[SSAValue]]:
    static, dynamic = split_dynamic_index_list(indices, DYNAMIC_INDEX)
    return integers(static), dynamic


def join_indices(static: Integers, dynamic: Sequence[SSAValue]) -> tuple[Index, ...]:
    verify_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX)
    return tuple(get_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX))


def slice_format(side: str) -> str:
    lists = (f"custom<DynamicIndexList>(${side}_{name}, ${side}_static_{name})" for name in _LISTS)
    return f" `` {' '.join(lists)} "


def slice_fields(**sides: Slice) -> tuple[list[list[SSAValue]], dict[str, Attribute]]:
    """Return the operands and the properties that hold each side's slice."""
    operands = []
    properties: dict[str, Attribute] = {}
    for side, lists in sides.items():
        for name in _LISTS:
            properties[f"{side}_static_{name}"], dynamic = split_indices(getattr(lists, name))
            operands.append(dynamic)
    return operands, properties


def read_slice(op: IRDLOperation, side: str) -> Slice:
    lists = [
        join_indices(getattr(op, f"{side}_static_{name}"), getattr(op, f"{side}_{name}"))
        for name in _LISTS
    ]
    return Slice(*lists)


def verify_slice(op: IRDLOperation, side: str, signed: Sequence[str] = ()) -> None:
    """As in iree-amd-aie, a negative number must be an operand, unless its list is `signed`."""
    part = read_slice(op, side)
    if not len(part.offsets) == len(part.sizes) == len(part.strides):
        raise VerifyException(f"the {side} has unequal numbers of offsets, sizes and strides")
    for name in _LISTS:
        for number in getattr(part, name):
            if isinstance(number, int) and number < 0 and name not in signed:
                raise VerifyException(f"the {side}'s {name} cannot be negative, as {number} is")


class TwoSlicesOp(IRDLOperation):
    """These ops move the elements of a source slice, in order, to those of a target slice."""

    target_offsets = var_operand_def(IndexType)
    target_sizes = var_operand_def(IndexType)
    target_strides = var_operand_def(IndexType)
    source_offsets = var_operand_def(IndexType)
    source_sizes = var_operand_def(IndexType)
    source_strides = var_operand_def(IndexType)
    target_static_offsets = prop_def(Integers)
    target_static_sizes = prop_def(Integers)
    target_static_strides = prop_def(Integers)
    source_static_offsets = prop_def(Integers)
    source_static_sizes = prop_def(Integers)
    source_static_strides = prop_def(Integers)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @property
    def target_slice(self) -> Slice:
        return read_slice(self, "target")

    @property
    def source_slice(self) -> Slice:
        return read_slice(self, "source")

    def verify_(self) -> None:
        verify_slice(self, "target")
        verify_slice(self, "source")
