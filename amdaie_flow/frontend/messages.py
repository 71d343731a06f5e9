"""What the driver asks of a worker, and what it gets back."""

from dataclasses import dataclass

from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.signature import Signature, ValueType


@dataclass(frozen=True)
class Partition:
    """Divide a model. The answers are the text of its kernels, then a `HostModule`."""

    source: Source
    options: Options
    use_npu: bool = True


@dataclass(frozen=True)
class DesignArgument:
    type: ValueType
    is_read: bool
    is_written: bool


@dataclass(frozen=True)
class Wrap:
    """Make a function that calls each kernel of a design. The answer is a `HostModule`."""

    source: Source
    options: Options
    kernels: dict[str, list[DesignArgument]]


@dataclass(frozen=True)
class HostModule:
    """The CPU's part of a program. As a request, it is answered by the bytes of IREE's .vmfb."""

    bytecode: bytes
    """After IREE's phase `flow`."""
    iree_flags: tuple[str, ...]
    dispatches: tuple[Dispatch, ...]
    signatures: tuple[Signature, ...]


Request = Partition | Wrap | HostModule
