"""Turns what MLIR says about the user's program into one short message."""

import re

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import nested_ops
from amdaie_flow.frontend.source import Source
from amdaie_passes.errors import Error

ACCEPTED_DIALECTS = (
    "torch (ONNX too), stablehlo, tosa, linalg, tensor, arith, math, scf, func, and IREE's own"
)
OWN_FILE = "-"
"""MLIR calls a parsed buffer this. It must not be the path, which would end up in the .vmfb."""
_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')
_LABELLED_DIALECTS = ("torch.", "stablehlo.", "chlo.", "tosa.")
_PLUMBING = ("torch.constant.", "torch.prim.List", "torch.vtensor.literal", "torch.bind_")
_LABEL = "op "
_UNCONVERTED = "failed to legalize"
_MAX_MESSAGE_LENGTH = 300


class OpError(Exception):
    """A rewrite, which does not know the user's file, found a fault in one of its ops."""

    def __init__(self, op: ir.Operation, cause: str) -> None:
        super().__init__(cause)
        self.location = str(op.location)


def user_name(op: ir.Operation) -> str:
    """An op that the torch dialect lacks, and each of ONNX's, is a `torch.operator` with a name."""
    return str(op.attributes["name"].value if op.name == "torch.operator" else op.name)


def label_ops(module: ir.Operation) -> None:
    """Puts each op's name in its location, which whatever IREE makes of the op inherits."""
    for op in filter(_is_labelled, nested_ops(module)):
        op.location = ir.Location.name(_LABEL + user_name(op), op.location)


def _is_labelled(op: ir.Operation) -> bool:
    return bool(op.name.startswith(_LABELLED_DIALECTS) and not op.name.startswith(_PLUMBING))


def error_at(source: Source, location: ir.Location | str, cause: str) -> Error:
    if place := line_and_column(source, location):
        return Error(f"{source.name}:{place[0]}:{place[1]}: error: {cause}")
    foreign = [":".join(each) for each in _PLACE.findall(str(location)) if each[0] != OWN_FILE]
    return Error(f"{source.name}: error: {cause}" + (f" (from {foreign[0]})" if foreign else ""))


def line_and_column(source: Source, location: ir.Location | str) -> tuple[int, int] | None:
    """None where the file has no lines, or gives its ops locations in some other file."""
    for file, line, column in _PLACE.findall(str(location)):
        if file == OWN_FILE and int(line) and source.format == "text":
            return int(line), int(column)
    return None


def unknown_op(name: str) -> str:
    return f"unknown operation '{name}'; the dialects accepted are {ACCEPTED_DIALECTS}"


def parse_error(source: Source, location: ir.Location | str, message: str) -> Error:
    if match := re.search(r"Dialect `.*' not found for custom op '(.*?)'", message):
        return error_at(source, location, unknown_op(match[1]))
    if source.format == "bytecode":
        return error_at(source, location, f"cannot read this MLIR bytecode: {shorten(message)}")
    line = re.search(rf'"{OWN_FILE}":(\d+):', str(location))
    code = source.code
    is_last_line = line is not None and int(line[1]) > code.rstrip().count(b"\n")
    if is_last_line and code.count(b"{") > code.count(b"}"):
        cause = "the file ends in the middle of an operation; was it cut short?"
        return error_at(source, location, cause)
    return error_at(source, location, shorten(message))


def pass_error(source: Source, module: ir.Operation, location: str, message: str) -> Error:
    """Names the user's op. IREE names one that it made of it, or a mere operand of it."""
    if _UNCONVERTED in message and f'"{_LABEL}' not in location:
        left_over = (str(op.location) for op in nested_ops(module) if _is_labelled(op))
        location = next(left_over, location)
    return op_error(source, location, message)


def op_error(source: Source, location: str, message: str) -> Error:
    if (label := re.search(f'"{_LABEL}(.*?)"', location)) is None:
        return error_at(source, location, shorten(message))
    if _UNCONVERTED in message:
        advice = "have the exporter decompose it, or write the model without it"
        return error_at(source, location, f"IREE cannot import this use of '{label[1]}'; {advice}")
    return error_at(source, location, f"IREE fails on this '{label[1]}': {shorten(message)}")


def shorten(message: str) -> str:
    """Its first line, printable, without the IR that MLIR appends."""
    line = re.sub(r"(marked illegal): .*", r"\1", message.strip().partition("\n")[0])
    line = "".join(each if each.isprintable() else "?" for each in line)
    return line if len(line) <= _MAX_MESSAGE_LENGTH else f"{line[:_MAX_MESSAGE_LENGTH]}..."
