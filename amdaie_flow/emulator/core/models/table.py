"""The table of intrinsics. Each module beside this one adds its rows with `@intrinsic`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from amdaie_flow.emulator.core.ir.types import Type
from amdaie_flow.emulator.core.models.lanes import Lanes

AIE2 = ("aie2",)
AIE2P = ("aie2p",)
BOTH = AIE2 + AIE2P

Model = Callable[..., Lanes | Sequence[Lanes] | None]
"""Takes a `Body` and the operands. Results are bit-cast to the intrinsic's types."""


class NotModelledError(Exception):
    """A model does not know what a conf word, mode or index means."""


class Unit(Enum):
    """An intrinsic costs what `cycles.slots` gives for its unit."""

    RENAME = auto()
    MOVE = auto()
    UPS = auto()
    SRS = auto()
    TO_F32 = auto()
    TO_BF16 = auto()
    TO_I32 = auto()
    TO_BFP16 = auto()
    UNPACK = auto()
    GATHER = auto()
    INTEGER_MAC = auto()
    FLOAT_MAC = auto()
    SCALAR = auto()
    SCALAR_FLOAT = auto()
    LOCK = auto()
    CASCADE_GET = auto()
    CASCADE_PUT = auto()


class Port(NamedTuple):
    type: Type
    role: str
    """`acc` lives in an accumulator register. `const` reaches the model as a Python int.
    `conf` does too, as a keyword and without its lowest bit, which is the i1 `zeroed`."""


@dataclass(frozen=True, eq=False)
class Intrinsic:
    name: str
    operands: tuple[Port, ...]
    results: tuple[Port, ...]
    unit: Unit
    model: Model

    @property
    def selector(self) -> int | None:
        """The position of the `const` or `conf` operand."""
        roles = enumerate(port.role for port in self.operands)
        return next((index for index, role in roles if role in ("const", "conf")), None)

    @property
    def result_type(self) -> str:
        types = ", ".join(str(result.type) for result in self.results)
        return f"{{ {types} }}" if len(self.results) > 1 else types or "void"


INTRINSICS: dict[str, Intrinsic] = {}


def intrinsic(
    name: str, signature: str, unit: Unit, isas: Sequence[str] = BOTH
) -> Callable[[Model], Model]:
    """`signature` reads `32xbf16, acc 8xi64, i32, const, conf -> acc 8xi64`."""
    operands, results = (
        tuple(_port(port.strip()) for port in side.split(",") if port.strip())
        for side in signature.split("->")
    )

    def add(model: Model) -> Model:
        for isa in isas:
            full_name = f"llvm.{isa}.{name}"
            INTRINSICS[full_name] = Intrinsic(full_name, operands, results, unit, model)
        return model

    return add


def _port(text: str) -> Port:
    if text in ("const", "conf"):
        return Port(Type(1, "i32"), text)
    role, _, type_ = text.rpartition(" ")
    lanes, element = re.findall(r"(?:(\d+)x)?(\w+)", type_)[0]
    return Port(
        Type(int(lanes or 1), {"bf16": "bfloat", "f32": "float"}.get(element, element)), role
    )


def accumulator(isa: str, lanes: int, element: str) -> str:
    """aie2 types every accumulator as i64 lanes."""
    if isa == "aie2":
        return f"acc {lanes * int(element[1:]) // 64}xi64"
    return f"acc {lanes}x{element}"
