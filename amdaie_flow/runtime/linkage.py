"""The runtime must know this about a finished host module. Format version 1 has none of it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from amdaie_flow.runtime.chain import Chain, Source, Step
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.parameters import Parameter
from amdaie_passes.errors import Error

SETTLE = "__amdaie_settle"
"""A module with state has this function, which waits for the work that computes the state."""


@dataclass(frozen=True)
class Value:
    """This says where the bytes of a constant are, or the first bytes of a state.

    With only a size, they are zeros.
    """

    size: int
    offset: int | None = None
    """They start at this byte of the module's entry of constants."""
    parameter: Parameter | None = None
    splat: str | None = None
    """They repeat these bytes, which are in hex."""
    function: str | None = None
    """This function of the host module returns them."""
    parts: tuple["Value", ...] = ()
    """They are those of these matrices, side by side. Each has `rows` rows."""
    rows: int = 1

    @property
    def is_zero(self) -> bool:
        return replace(self, splat=None) == Value(self.size) and not int(self.splat or "0", 16)


@dataclass(frozen=True)
class Linkage:
    parameters: tuple[Parameter, ...] = ()
    """Archives must supply these weights."""
    has_state: bool = False
    """The host module has mutable globals of its own."""
    chains: tuple[Chain, ...] | None = None
    """The host module's launches index these. Without any, they index the dispatches."""
    constants: tuple[Value, ...] = ()
    states: tuple[Value, ...] = ()
    is_threaded: bool = False
    """The CPU's dispatches run on all cores. Version 1 could not wait for the work of those."""

    def chains_or_dispatches(self, dispatches: Sequence[Dispatch]) -> Sequence[Chain]:
        if self.chains is not None:
            return self.chains
        return [Chain.of(ordinal, dispatch) for ordinal, dispatch in enumerate(dispatches)]

    def encode(self) -> bytes:
        return json.dumps(asdict(self), sort_keys=True, separators=(",", ":")).encode()

    @staticmethod
    def decode(content: bytes) -> "Linkage":
        try:
            document = json.loads(content)
            return Linkage(
                tuple(Parameter(**each) for each in document["parameters"]),
                document["has_state"],
                tuple(map(_chain, document["chains"])),
                tuple(map(_value, document["constants"])),
                tuple(map(_value, document["states"])),
                document["is_threaded"],
            )
        except (LookupError, TypeError, ValueError) as error:
            raise Error(f"the file's host tables are malformed: {error!r}") from error


def _chain(fields: dict[str, Any]) -> Chain:
    steps = (
        Step(step["dispatch"], tuple(step["sources"]), tuple(step["numbers"]))
        for step in fields["steps"]
    )
    return Chain(
        tuple(Source(**source) for source in fields["sources"]),
        tuple(steps),
        tuple(fields["outputs"]),
        tuple((state, tensor) for state, tensor in fields["stores"]),
    )


def _value(fields: dict[str, Any]) -> Value:
    parameter = fields["parameter"] and Parameter(**fields["parameter"])
    nested: dict[str, Any] = {"parameter": parameter, "parts": tuple(map(_value, fields["parts"]))}
    return Value(**fields | nested)
