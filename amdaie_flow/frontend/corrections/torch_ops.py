"""Reads and makes ops of the torch dialect, whose types the bindings show only as text."""

import re
from collections.abc import Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import producer

_SHAPE = re.compile(r"(?<=^!torch\.vtensor<\[)[^\]]*")


def name_of(op: ir.Operation) -> str:
    """An op that the dialect lacks, and each of ONNX's, is a `torch.operator` with a name."""
    return str(op.attributes["name"].value if op.name == "torch.operator" else op.name)


def shape_of(value: ir.Value) -> list[int | None] | None:
    """None unless it is a tensor of known rank."""
    if (found := _SHAPE.search(str(value.type))) is None:
        return None
    return [None if size == "?" else int(size) for size in re.findall(r"[^,]+", found[0])]


def reshaped_type(tensor: ir.Value, shape: Sequence[int | None]) -> str:
    sizes = ("?" if size is None else str(size) for size in shape)
    return _SHAPE.sub(",".join(sizes), str(tensor.type))


def integer(number: int) -> ir.Value:
    return building.make("torch.constant.int", "!torch.int", value=ir.Attribute.parse(str(number)))


def integer_in(value: ir.Value) -> int | None:
    op = producer(value)
    return op.attributes["value"].value if op and op.name == "torch.constant.int" else None
