"""What a user can ask for, checked once."""

import re
from dataclasses import dataclass
from pathlib import Path

from amdaie_passes.errors import Error
from amdaie_passes.target import TARGETS, Target, target_named

PRECISIONS = ("exact", "fast")
CONNECTIONS = ("auto", "combine", "packet", "reprogram")
DEVICES = ("auto", "emulator", "npu")
WEIGHTS = ("bf16", "int8", "int4")
RUNTIMES = ("amdaie", "iree")


@dataclass(frozen=True)
class Options:
    target: str | None = None
    """May be None only for IR that names its own."""
    precision: str = "exact"
    connections: str = "auto"
    array: str | None = None
    """`ROWSxCOLS` of cores; None for all of them."""
    artifacts: str | Path | None = None
    peano: str | Path | None = None
    min_macs: int = 0
    parameters: tuple[str | Path, ...] = ()
    """Weight archives to bake in, each `FILE` or `SCOPE=FILE`."""
    iree_flags: tuple[str, ...] = ()
    runtime: str = "amdaie"
    plan: str | None = None
    """Overrides for the planner, for tests and benchmarks."""
    epilogue_bytes: int | None = None
    """The driver lowers this cap on an epilogue's code when a core's program does not fit."""

    def __post_init__(self) -> None:
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("connections", self.connections, CONNECTIONS)
        check_choice("runtime", self.runtime, RUNTIMES)
        if not isinstance(self.min_macs, int) or self.min_macs < 0:
            raise Error(f"min-macs must be a whole number, 0 or more, not {self.min_macs!r}")
        if self.target is not None:
            self.cores_of(target_named(self.target))

    @property
    def is_for_plugin(self) -> bool:
        return self.runtime == "iree"

    def required_target(self) -> Target:
        """The one that was named, or else the NPU that is present."""
        if self.target is not None:
            return target_named(self.target)
        from amdaie_flow.runtime.xrt_setup import present_target

        if (target := present_target()) is None:
            names = " or ".join(target.name for target in TARGETS)
            raise Error(f"no NPU is ready here, so name a target with --target or target=: {names}")
        return target

    def cores_of(self, target: Target) -> tuple[int, int]:
        """The rows and columns of cores to use."""
        if self.array is None:
            return target.core_rows, target.columns
        if not (match := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", str(self.array))):
            raise Error(f"array must be ROWSxCOLS, such as 4x2, not {self.array!r}")
        rows, columns = int(match[1]), int(match[2])
        if not (1 <= rows <= target.core_rows and 1 <= columns <= target.columns):
            raise Error(
                f"array {self.array} does not fit {target.name}, "
                f"which has {target.core_rows}x{target.columns} cores"
            )
        return rows, columns


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise Error(f"{name} must be one of {', '.join(choices)}, not {value!r}")
