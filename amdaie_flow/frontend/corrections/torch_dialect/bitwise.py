"""Shifts and bitwise ops, in all the spellings that PyTorch has for tensors and scalars.

IREE lacks most of them. In the rest, a shift by the type's width or more gives any value; in
PyTorch it shifts every bit out.
"""

from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.generic import mapped, signless
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import InvalidOp, Tensor
from amdaie_flow.frontend.partition.building import compare, make, number

_SPELLINGS = {
    "andi": ("bitwise_and", "__and__"),
    "ori": ("bitwise_or", "__or__"),
    "xori": ("bitwise_xor", "__xor__"),
    "shli": ("bitwise_left_shift", "__lshift__"),
    "shr": ("bitwise_right_shift", "__rshift__"),
}
_OVERLOADS = ("Tensor", "Scalar", "Tensor_Scalar", "Scalar_Tensor")


def bitwise(name: str, left: Tensor | int, right: Tensor | int, dtype: str) -> Tensor:
    """`name` is a key of `_SPELLINGS`."""
    type_name = signless(dtype)
    tensors = [each.to(dtype) for each in (left, right) if isinstance(each, Tensor)]
    if not tensors or not type_name.startswith("i"):
        raise InvalidOp("it takes a tensor of integers or booleans")
    if name == "shr":
        name = "shrui" if dtype.startswith("u") else "shrsi"

    def body(*elements: ir.Value) -> ir.Value:
        width, rest = int(type_name[1:]), iter(elements)
        x, y = (
            next(rest) if isinstance(each, Tensor) else number(each % 2**width, type_name)
            for each in (left, right)
        )
        if not name.startswith("sh"):
            return make(f"arith.{name}", type_name, x, y)
        last = number(width - 1, type_name)
        shifted = make(f"arith.{name}", type_name, x, make("arith.minui", type_name, y, last))
        if name == "shrsi":
            return shifted
        return make(
            "arith.select", type_name, compare("ule", y, last), shifted, number(0, type_name)
        )

    return mapped(tensors, dtype, body)


def _rule(name: str, left: Tensor | int, right: Tensor | int, *, result: Tensor) -> Tensor:
    return bitwise(name, left, right, result.dtype)


RULES: dict[str, Rule] = {
    f"torch.aten.{spelling}.{overload}": partial(_rule, name)
    for name, spellings in _SPELLINGS.items()
    for spelling in spellings
    for overload in _OVERLOADS
}
