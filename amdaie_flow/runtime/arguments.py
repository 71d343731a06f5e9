"""Checks a caller's inputs against a function's signature."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amdaie_flow.runtime.signature import DTYPES, Signature, ValueType
from amdaie_passes.errors import Error


def checked_inputs(signature: Signature, inputs: Sequence[ArrayLike]) -> list[NDArray[Any]]:
    """Gives the inputs as arrays of exactly the declared types. No value is converted."""
    if not isinstance(inputs, Sequence) or isinstance(inputs, str | bytes):
        raise Error(f"the inputs must be a list of arrays, not {type(inputs).__name__}")
    check_count(signature, len(inputs))
    arrays = []
    for index, (value, expected) in enumerate(zip(inputs, signature.inputs, strict=True)):
        try:
            array = _as_array(value, expected)
        except (OverflowError, RuntimeError, TypeError, ValueError) as error:
            raise Error(f"{_name(signature, index)} must be {expected}: {error}") from None
        if array.dtype != expected.dtype or not _fits(array.shape, expected.shape):
            raise Error(f"{_name(signature, index)} must be {expected}, not {type_of(array)}")
        arrays.append(array)
    _check_equal_sizes(signature, arrays)
    _check_size_rules(signature, arrays)
    return arrays


def check_count(signature: Signature, count: int) -> None:
    if count != len(signature.inputs):
        wanted = (
            "1 argument" if len(signature.inputs) == 1 else f"{len(signature.inputs)} arguments"
        )
        types = ", ".join(map(str, signature.inputs))
        raise Error(f"@{signature.name}({types}) takes {wanted}, but got {count}")


def type_of(array: NDArray[Any]) -> str:
    """Spells it as iree-run-module does: `4x128xbf16`."""
    names = (name for name, dtype in DTYPES.items() if dtype == array.dtype)
    return "x".join((*map(str, array.shape), next(names, str(array.dtype))))


def _name(signature: Signature, index: int) -> str:
    return f"argument {index} of @{signature.name}"


def _as_array(value: ArrayLike, expected: ValueType) -> NDArray[Any]:
    dtype = expected.dtype
    if (type(value) is int and dtype.kind != "b") or (
        type(value) is float and not is_integer(dtype)
    ):
        return np.array(value, dtype)  # A Python number has no width of its own.
    array = array_of(value)
    if not array.dtype.isnative:
        array = array.byteswap().view(array.dtype.newbyteorder("="))
    return array.view(dtype) if _holds_bits_of(array.dtype, dtype) else array


def is_torch_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def array_of(value: Any) -> NDArray[Any]:
    """Unlike `np.asarray`, this takes torch tensors of types that NumPy lacks, such as bf16."""
    if not is_torch_tensor(value):
        return np.asarray(value)
    from amdaie_flow.pytorch.tensors import to_numpy

    return to_numpy(value)


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu"


def _holds_bits_of(given: np.dtype[Any], expected: np.dtype[Any]) -> bool:
    if given.itemsize != expected.itemsize:
        return False
    # A type of ml_dtypes comes back from a .npy file as plain bytes.
    is_plain_bytes = given.type is np.void and given.names is None and expected.kind == "V"
    # MLIR's integers have no sign: the ops that read them decide.
    is_signless = given.kind == "u" and expected.kind == "i"
    return is_plain_bytes or is_signless


def _fits(shape: Sequence[int], pattern: Sequence[int | None]) -> bool:
    return len(shape) == len(pattern) and all(
        wanted in (None, size) for size, wanted in zip(shape, pattern, strict=True)
    )


def _check_equal_sizes(signature: Signature, arrays: Sequence[NDArray[Any]]) -> None:
    for (first, first_axis), *others in signature.equal_sizes:
        wanted = arrays[first].shape[first_axis]
        for index, axis in others:
            if (size := arrays[index].shape[axis]) != wanted:
                raise Error(
                    f"dimension {axis} of {_name(signature, index)} is {size}, "
                    f"but must equal dimension {first_axis} of argument {first}, which is {wanted}"
                )


def _check_size_rules(signature: Signature, arrays: Sequence[NDArray[Any]]) -> None:
    symbols: dict[str, int] = {}
    for rule in signature.size_rules:
        array, name = arrays[rule.input], _name(signature, rule.input)
        size = int(array) if rule.axis is None else array.shape[rule.axis]
        n, rest = divmod(size - rule.offset, rule.multiple)
        if rest:
            need = f"{rule.offset} more than a multiple of {rule.multiple}"
        elif n < rule.least:
            need = f"at least {rule.size_at(rule.least)}"
        elif rule.most is not None and n > rule.most:
            need = f"at most {rule.size_at(rule.most)}"
        elif symbols.setdefault(rule.symbol, n) != n:
            need = f"{rule.size_at(symbols[rule.symbol])}, to agree with the sizes before it"
        else:
            continue
        what = name if rule.axis is None else f"dimension {rule.axis} of {name}"
        raise Error(f"{what} is {size}, but the model was exported for it to be {need}")
