"""Models the derated cycles and the size of the microkernels, for planning before any code exists.

The figures are fitted to the generated code, and tests hold them within 15% of it.
"""

from typing import Any, NamedTuple

from amdaie_passes.target.description import Target

MAIN_BYTES = 2048
"""The start-up code and a core's loops, locks and calls take this much program."""
BRANCH_BYTES = 400
"""Each epilogue of a configuration adds this much, besides its own code."""


class KernelCycles(NamedTuple):
    """A call sweeps over C once for each stretch of k, loading and storing it as it goes."""

    macs_per_cycle: float
    per_result: float = 0
    """A sweep costs this for each element of C, on top of its MACs."""
    sweep_depth: int = 96
    call: int = 120
    staging: float = 0
    """Each element of B costs this, if it is first spread out on the stack."""
    columns: int = 1
    """Fewer than this at a time are no faster."""
    program_bytes: int = 1800
    stack_bytes: int = 2048

    def on(self, m: Any, k: Any, n: Any) -> Any:
        """Cost one call. The sizes may be arrays."""
        per_result = k / self.macs_per_cycle + self.per_result * -(-k // self.sweep_depth)
        results = m * -(-n // self.columns) * self.columns
        return self.call + results * per_result + k * n * self.staging


_KERNELS = {
    "aie2": {
        "bf16": KernelCycles(132, 0.143, call=109),
        "i8": KernelCycles(415, 0.201, call=140),
        "i16": KernelCycles(66.5, 0.099, 32, program_bytes=3100),
        "i32": KernelCycles(19, 0.254, 128, call=147),
    },
    "aie2p": {
        "bf16": KernelCycles(
            34.7, call=167, staging=0.123, columns=16, program_bytes=3500, stack_bytes=10240
        ),
        "bfp16": KernelCycles(914, 0.118, 32, call=142),
        "transposing bfp16": KernelCycles(320, 0.12, 64, call=142),
        "packed bfp16": KernelCycles(250, 0.063, call=142),
        "i8": KernelCycles(775, 0.106, call=109),
        "i16": KernelCycles(147, 0.086, 32, program_bytes=3100),
        "i32": KernelCycles(38, 0.364, 64, call=140, program_bytes=2400),
    },
}


def kernel_cycles(target: Target, kind: str) -> KernelCycles:
    """`kind` is a key of the target's MAC shapes. bfp16 is also "transposing" B, or "packed"."""
    return _KERNELS[target.isa][kind]
