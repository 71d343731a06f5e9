"""Arrays as iree-run-module spells them: `--input`, `--output`, and results as text."""

import io
import math
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow import files
from amdaie_flow.runtime.arguments import check_count, is_integer, type_of
from amdaie_flow.runtime.signature import DTYPES, Signature, ValueType
from amdaie_passes.errors import Error

_Array = NDArray[Any]

_TYPED = re.compile(r"&?(?P<shape>(?:\d{1,18}x)*)(?P<type>[a-z][\w<>]*)(?:=(?P<data>.*))?", re.S)
_FROM_NPY = ("@", "+", "*")
_MAX_PRINTED_ELEMENTS = 1024


def read_inputs(spellings: Sequence[str], signature: Signature) -> list[_Array]:
    values = list(_gather(spellings))
    check_count(signature, len(values))
    return [
        _parse(value, expected) if isinstance(value, str) else _narrowed(value, expected)
        for value, expected in zip(values, signature.inputs, strict=True)
    ]


def input_files(spellings: Sequence[str]) -> list[str]:
    arrays = [each[1:] for each in spellings if each.startswith(_FROM_NPY) and not _is_number(each)]
    return arrays + [
        each.partition("=@")[2] for each in spellings if _TYPED.fullmatch(each) and "=@" in each
    ]


def _gather(spellings: Sequence[str]) -> Iterator[_Array | str]:
    """`@` takes the first array of a .npy file, `+` the next and `*` all; text passes through."""
    unread: dict[str, deque[_Array]] = {}
    for spelling in spellings:
        mode, path = spelling[:1], spelling[1:]
        if mode not in _FROM_NPY or _is_number(spelling):
            yield spelling
            continue
        if mode != "+" or path not in unread:
            unread[path] = deque(_read_npy(path))
        if not unread[path]:
            raise Error(f"{path} has no array left for --input={spelling}")
        for _ in range(len(unread[path]) if mode == "*" else 1):
            yield unread[path].popleft()


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _read_npy(path: str) -> Iterator[_Array]:
    content = files.read(path)
    if not content.startswith(np.lib.format.MAGIC_PREFIX):
        raise Error(f"{path} is not a .npy file; raw bytes need a type, as in 2x2xf32=@{path}")
    stream = io.BytesIO(content)
    while stream.tell() < len(content):
        try:
            yield np.lib.format.read_array(stream, allow_pickle=False)
        except Exception as error:  # NumPy answers damage with many kinds of exception.
            raise Error(f"cannot read {path}: {error}") from None


def _narrowed(array: _Array, expected: ValueType) -> _Array:
    """NumPy has no bf16 of its own, so people keep such values as f32."""
    is_f32 = array.dtype.newbyteorder("=") == np.float32
    return array.astype(expected.dtype) if is_f32 and expected.element_type == "bf16" else array


def _parse(spelling: str, expected: ValueType) -> _Array:
    try:
        if _is_number(spelling):
            return _parse_elements(spelling, (), expected.dtype)
        if not (match := _TYPED.fullmatch(spelling)):
            raise ValueError("write SHAPExTYPE=VALUES, as in 2x2xf32=1,2,3,4, or @FILE.npy")
        name = re.sub("^si", "i", match["type"])
        if name not in DTYPES:
            raise ValueError(f"'{name}' is not one of the types {', '.join(DTYPES)}")
        shape = tuple(int(size) for size in match["shape"].split("x")[:-1])
        data = match["data"] or "0"
        if data.startswith("@"):
            return _read_raw(data[1:], shape, DTYPES[name])
        return _parse_elements(data, shape, DTYPES[name])
    except (OverflowError, ValueError) as error:
        shown = spelling if len(spelling) <= 60 else f"{spelling[:57]}..."
        raise Error(f"--input={shown}: {error}") from None


def _read_raw(path: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Array:
    content, size = files.read(path), math.prod(shape) * dtype.itemsize
    if len(content) != size:
        raise ValueError(f"{path} has {len(content)} bytes, not {size}")
    return np.frombuffer(content, dtype).reshape(shape)


def _parse_elements(text: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Array:
    numbers = [_parse_number(word, dtype) for word in re.findall(r"[^\s,\[\]]+", text)]
    elements = np.array(numbers, dtype)
    if len(numbers) == 1:
        return np.broadcast_to(elements[0], shape)
    if len(numbers) != math.prod(shape):
        raise ValueError(f"there are {len(numbers)} values, not 1 or {math.prod(shape)}")
    return elements.reshape(shape)


def _parse_number(word: str, dtype: np.dtype[Any]) -> int | float:
    try:
        number = int(word, 16 if "0x" in word else 10) if is_integer(dtype) else float(word)
    except ValueError:
        raise ValueError(f"'{word}' is not a value of that type") from None
    if dtype.kind == "b" and number not in (0, 1):
        raise ValueError(f"'{word}' is neither 0 nor 1")
    return number


def check_outputs(spellings: Sequence[str], signature: Signature) -> None:
    if spellings and len(spellings) != len(signature.outputs):
        raise Error(
            f"@{signature.name} has {len(signature.outputs)} result(s), "
            f"but there are {len(spellings)} --output flag(s)"
        )
    for index, spelling in enumerate(spellings):
        if spelling[:1] in ("@", "+"):
            files.check_writable(spelling[1:])
            earlier = output_files(spellings[:index])
            if spelling[0] == "@" and any(files.is_same(spelling[1:], each) for each in earlier):
                raise Error(f"--output={spelling} would overwrite an earlier result; + appends")
        elif spelling not in ("", "-"):
            raise Error(
                f"--output={spelling}: write @FILE, +FILE to append, - to print, or nothing"
            )


def output_files(spellings: Sequence[str]) -> list[str]:
    """Gives each file once, however many results go into it."""
    paths = [each[1:] for each in spellings if each.startswith(("@", "+"))]
    return list({os.path.realpath(path): path for path in paths}.values())


def write_outputs(spellings: Sequence[str], arrays: Sequence[_Array], signature: Signature) -> str:
    """Write the results that go to files, and return the text of those that are to be printed."""
    contents: dict[str, bytes] = {}
    text = ""
    for index, spelling in enumerate(spellings or ["-"] * len(arrays)):
        mode, path = spelling[:1], spelling[1:]
        file = path if files.is_stream(Path(path)) else os.path.realpath(path)
        if mode == "-":
            label = "" if spellings else f"result[{index}]: "
            text += f"{label}{_describe(arrays[index], signature.outputs[index])}\n"
        elif mode == "@":
            contents[file] = _serialize(arrays[index], path)
        elif mode == "+":
            before = contents[file] if file in contents else files.read_if_there(path)
            contents[file] = before + _serialize(arrays[index], path)
    for path, content in contents.items():
        files.write(path, content)
    return text


def _serialize(array: _Array, path: str) -> bytes:
    if not path.endswith(".npy"):
        return array.tobytes()
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _describe(array: _Array, declared: ValueType) -> str:
    text = f"{type_of(array)}={_elements_text(array)}"
    return text if declared.is_scalar else f"hal.buffer_view\n{text}"


def _elements_text(array: _Array, room: int = _MAX_PRINTED_ELEMENTS) -> str:
    if array.ndim <= 1:
        shown = " ".join(_number_text(number) for number in array.reshape(-1)[:room].tolist())
        return shown + "..." * (array.size > room)
    rows = ""
    for row in array:
        rows += f"[{_elements_text(row, room)}]"
        room = max(room - row.size, 0)
    return rows


def _number_text(number: complex) -> str:
    return f"{number:d}" if isinstance(number, int) else f"{number:G}"
