"""What the driver asks of a worker, and what it gets back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.signature import Signature, ValueType

if TYPE_CHECKING:
    from amdaie_flow.runtime.executable import Executable


@dataclass(frozen=True)
class HostModule:
    """The CPU's part of a program."""

    content: bytes
    """MLIR bytecode, after IREE's phase `flow`; or, if it was finished, IREE's .vmfb."""
    iree_flags: tuple[str, ...]
    dispatches: tuple[Dispatch, ...]
    signatures: tuple[Signature, ...]
    is_finished: bool = False


@dataclass(frozen=True)
class Kernels:
    text: str
    """The functions of stage `dispatch`."""
    origins: dict[str, tuple[int, int] | None]
    """For each, its line and column in the user's file."""
    writes_arguments: bool
    """This is said of the model as written. The host module never writes them."""


@dataclass(frozen=True)
class Partition:
    """Divide a model. The answers are its `Kernels`, then its `HostModule`."""

    source: Source
    options: Options
    finish: bool
    use_npu: bool = True
    widen: bool = False
    """With this, bf16 and f16 become f32, for a reference on the CPU."""


@dataclass(frozen=True)
class DesignArgument:
    type: ValueType
    is_read: bool
    is_written: bool


@dataclass(frozen=True)
class Wrap:
    """Make a function for each kernel of a design. The answer is a `HostModule`."""

    kernels: dict[str, list[DesignArgument]]
    iree_flags: tuple[str, ...]
    finish: bool

    @staticmethod
    def of(executable: Executable, options: Options) -> Wrap:
        kernels = {
            kernel.name: [
                DesignArgument(
                    ValueType(each.element_type, each.shape), each.is_read, each.is_written
                )
                for each in kernel.program.arguments
            ]
            for kernel in executable.kernels
        }
        return Wrap(kernels, options.iree_flags, finish=not options.is_for_plugin)


@dataclass(frozen=True)
class Finish:
    """The answer is the finished `HostModule`."""

    host: HostModule
    plugin_payload: bytes | None
    """For the executable plugin, which sees nothing of a module but a dispatch's bindings."""


Request = Partition | Wrap | Finish
