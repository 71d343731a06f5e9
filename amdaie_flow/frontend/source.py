"""Reads the user's file, whatever its encoding, and tells what it is if it is not a program."""

import re
import sys
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

import chardet

from amdaie_flow import files
from amdaie_flow.frontend import onnx_data
from amdaie_flow.frontend.limits import MAX_FILE_BYTES, MAX_NESTING
from amdaie_passes.errors import Error

BYTECODE_MAGIC = b"ML\xefR"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_EXPORT = "export the model to MLIR first (see docs/models.md)"
_OTHER_FORMATS = {
    rb"PK\x03\x04.{26}module\.fb": "this is a compiled module; run it with amdaie-run",
    rb"PK\x03\x04.*(data\.pkl|archive_format)": f"this is a PyTorch checkpoint; {_EXPORT}",
    rb"\x80[\x02-\x05]": f"this is a PyTorch checkpoint or another pickle; {_EXPORT}",
    rb"PK\x03\x04|\x1f\x8b": "this is an archive; unpack it and name the .mlir file inside",
    rb"IRPA|GGUF|.{4}\0{4}\{\"": "this holds weights, not a program; pass it with --parameters",
    rb".{4}TFL3|\x89HDF": f"this is a TensorFlow or Keras model; {_EXPORT}",
    rb"\x93NUMPY": "this is a NumPy array, not a program; pass it to amdaie-run with --input",
    rb"version https://git-lfs": "this is a Git LFS pointer; get the file with `git lfs pull`",
}
_WEIGHT = b'"0x'
_STRING_OR_COMMENT = re.compile(rb'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|//[^\n]*')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{}])"))


@dataclass(frozen=True)
class Source:
    name: str
    """Messages use this name."""
    format: Literal["text", "bytecode", "onnx"]
    content: bytes
    """Text is in UTF-8, with plain line ends."""
    folder: Path = Path()
    """An ONNX model keeps its external weights here."""

    @property
    def outline(self) -> bytes:
        """The text without the digits of its weights, which patterns would take seconds over."""
        parts, start = [], 0
        while (weight := self.content.find(_WEIGHT, start)) >= 0:
            digits = weight + len(_WEIGHT)
            parts.append(self.content[start:digits])
            end = self.content.find(b'"', digits)
            end = len(self.content) if end < 0 else end
            start = end if self.content.find(b"\n", digits, end) < 0 else digits
        return b"".join([*parts, self.content[start:]])

    @property
    def code(self) -> bytes:
        """The text without its strings and comments."""
        return _STRING_OR_COMMENT.sub(b"", self.outline)


def read_source(path: str | Path | Source) -> Source:
    """The path `-` is standard input."""
    if isinstance(path, Source):
        return path
    name = "<stdin>" if path == "-" else str(path)
    content = _read_standard_input() if path == "-" else _read_file(Path(path))
    if content.startswith(BYTECODE_MAGIC):
        return Source(name, "bytecode", content)
    if onnx_data.MAGIC.match(content):
        return Source(name, "onnx", content, Path(path).parent.absolute())
    for start, explanation in _OTHER_FORMATS.items():
        if re.match(start, content[:512], re.DOTALL):
            raise Error(f"{name}: error: {explanation}")
    source = Source(name, "text", _as_utf8(name, content))
    _check_text(source)
    return source


def _read_standard_input() -> bytes:
    chunks, size = [], 0
    while chunk := sys.stdin.buffer.read(1 << 24):
        chunks.append(chunk)
        _check_size("<stdin>", size := size + len(chunk))
    return b"".join(chunks)


def _read_file(path: Path) -> bytes:
    try:
        if path.is_char_device():
            raise Error(f"cannot read {path}: it is a device, not a file")
        _check_size(str(path), path.stat().st_size)
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    return files.read(path)


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Error(
            f"{name}: error: the file is larger than {MAX_FILE_BYTES >> 30} GiB; "
            "keep the weights in an .irpa file, and pass that with --parameters"
        )


def _as_utf8(name: str, content: bytes) -> bytes:
    encoding = chardet.detect(
        content, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )["encoding"]
    # An interrupted copy may end inside a character; the parser says where.
    if encoding is None or "\0" in (text := content.decode(encoding, errors="replace")):
        raise Error(f"{name}: error: this is a binary file, but neither MLIR bytecode nor ONNX")
    content = text.lstrip("\N{BYTE ORDER MARK}").encode()
    return re.sub(rb"\r+\n|\r", b"\n", content) if b"\r" in content else content


def _check_text(source: Source) -> None:
    code = source.code
    if not code.strip() and b'"' not in source.content:
        raise Error(f"{source.name}: error: the file is empty; did the export fail?")
    brackets = code.translate(None, _NOT_BRACKETS)
    if max(accumulate(1 if each in b"([{" else -1 for each in brackets), default=0) > MAX_NESTING:
        raise Error(f"{source.name}: error: brackets are nested more than {MAX_NESTING} deep")
