"""Finds the files in which an ONNX model keeps its weights."""

import re
from importlib import import_module
from pathlib import Path

MAGIC = re.compile(rb"\x08[\x01-\x40][\x12\x1a\x22\x28\x32\x3a\x42]")
"""A model starts with its ir_version: field 1, a small number."""


def external_files(path: str | Path) -> set[Path]:
    """Gives none for any other file, or for one that cannot be read. Compiling it will say why."""
    try:
        if not Path(path).is_file():  # Reading a pipe would use it up.
            return set()
        with Path(path).open("rb") as file:
            if not MAGIC.match(start := file.read(3)):
                return set()
            onnx = import_module("onnx")
            pending = [onnx.load_model_from_string(start + file.read())]
    except Exception:  # Protobuf has errors of its own.
        return set()
    found: set[Path] = set()
    while pending:
        if isinstance(message := pending.pop(), onnx.TensorProto):
            places = (each.value for each in message.external_data if each.key == "location")
            found.update(Path(path).parent / place for place in places)
            continue
        for field, value in message.ListFields():
            if field.message_type is not None:
                pending += [value] if hasattr(value, "ListFields") else value
    return found
