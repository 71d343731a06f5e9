"""What the runtime must know about a finished host module. Format version 1 has none of it."""

import json
from dataclasses import asdict, dataclass

from amdaie_flow.runtime.parameters import Parameter
from amdaie_passes.errors import Error

SETTLE = "__amdaie_settle"
"""A module with state has this function, which waits for the work that computes the state."""


@dataclass(frozen=True)
class Linkage:
    parameters: tuple[Parameter, ...]
    """The weights that archives must supply."""
    has_state: bool

    def encode(self) -> bytes:
        return json.dumps(asdict(self), sort_keys=True, separators=(",", ":")).encode()

    @staticmethod
    def decode(content: bytes) -> "Linkage":
        try:
            document = json.loads(content)
            parameters = tuple(Parameter(**each) for each in document["parameters"])
            return Linkage(parameters, document["has_state"])
        except (LookupError, TypeError, ValueError) as error:
            raise Error(f"the file's host tables are malformed: {error!r}") from error
