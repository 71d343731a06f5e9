"""Models the cycles and size of the matmul microkernels, for planning before any code exists.

The figures are fitted to the generated code, and tests hold them within 15% of it.
"""

from typing import Any, NamedTuple

import numpy as np

from amdaie_passes.target.description import Target

MAIN_BYTES = 2048
"""The start-up code and a core's loops, locks and calls take this much program."""
BRANCH_BYTES = 400
"""Each epilogue of a configuration adds this much, besides its own code."""

_CALL_CYCLES = 35


class KernelCycles(NamedTuple):
    """The MAC slot sets the pace or, if k is short, the slots that load and store C."""

    macs_per_cycle: float
    moves_per_result: float = 0
    moves_per_mac: float = 0
    staging: float = 0
    """Each element of B costs this, if it is first spread out on the stack."""
    columns: int = 1
    """Fewer than this at a time are no faster."""
    program_bytes: int = 5120

    def on(self, m: Any, k: Any, n: Any) -> Any:
        """Cost one call. The sizes may be arrays."""
        per_result = np.maximum(
            k / self.macs_per_cycle, self.moves_per_result + k * self.moves_per_mac
        )
        results = m * -(-n // self.columns) * self.columns
        return _CALL_CYCLES + results * per_result + k * n * self.staging


_KERNELS = {
    "aie2": {
        "bf16": KernelCycles(127, 0.135),
        "i8": KernelCycles(254, 0.12, 0.0005),
        "i16": KernelCycles(63.5),
        "i32": KernelCycles(20),
    },
    "aie2p": {
        "bf16": KernelCycles(58, staging=0.17, columns=32),
        "bfp16": KernelCycles(335, 0.07, 0.0019),
        "i8": KernelCycles(500, 0.057, 0.0005),
        "i16": KernelCycles(126),
        "i32": KernelCycles(40),
    },
}


def kernel_cycles(target: Target, kind: str) -> KernelCycles:
    """`kind` is a key of the target's MAC shapes."""
    return _KERNELS[target.isa][kind]
