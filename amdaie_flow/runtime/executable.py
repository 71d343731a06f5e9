"""The back end makes the array's configurations, and the kernels that run on them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from amdaie_flow.binary import elf, pdi, xclbin
from amdaie_flow.binary.core_program import CoreProgram
from amdaie_passes.target import Target, Tile

if TYPE_CHECKING:
    from amdaie_passes.control.program import TransferProgram


@dataclass(frozen=True)
class Configuration:
    """The state that the array is put into once, and keeps for any number of launches."""

    pdi: bytes
    """It holds everything but the cores' programs."""
    cores: Mapping[Tile, CoreProgram]
    elfs: Mapping[Tile, bytes] = field(default_factory=dict)
    """Each core has its linked program here, if Peano was there when compiling."""

    @cached_property
    def hash(self) -> str:
        """It is equal for configurations that behave alike, linked or not."""
        digest = hashlib.sha256(self.pdi)
        for tile, core in sorted(self.cores.items()):
            identity = (tuple(tile), core.ir, sorted(core.symbols.items()), core.stack_bytes)
            digest.update(repr(identity).encode())
        return digest.hexdigest()[:16]

    def xclbin(self, target: Target) -> bytes:
        """An NPU takes this. Every core must be linked: one without a program hangs the device."""
        programs = [
            write
            for tile in sorted(self.cores)
            for write in elf.program_writes(target, tile, self.elfs[tile])
        ]
        return xclbin.encode(pdi.encode([*programs, *pdi.decode(self.pdi)]), target)


@dataclass(frozen=True)
class Kernel:
    """One distinct piece of NPU work; several dispatches may call it."""

    name: str
    configuration: int
    """This is its place in `Executable.configurations`."""
    connections: str | None
    """A third operand reaches the cores by `combine`, `packet` or `reprogram`."""
    program: TransferProgram
    apart: str | None = None
    """This says why a kernel of decode does not share the configuration of the others."""


@dataclass(frozen=True)
class Executable:
    target: Target
    configurations: Sequence[Configuration]
    kernels: Sequence[Kernel]

    def kernel_named(self, name: str) -> Kernel:
        return self._kernels_by_name[name]

    def configuration_of(self, kernel: Kernel) -> Configuration:
        return self.configurations[kernel.configuration]

    @cached_property
    def _kernels_by_name(self) -> dict[str, Kernel]:
        return {kernel.name: kernel for kernel in self.kernels}
