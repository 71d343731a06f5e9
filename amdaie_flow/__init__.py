"""Compile MLIR models for AMD Ryzen AI NPUs, and run them.

program = amdaie_flow.compile("model.mlir", target="npu1")
result = program.run("main", [a, b])

Only what docs/reference.md lists is public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow import ops
    from amdaie_flow.generation.language_model import LanguageModel
    from amdaie_flow.models import compile
    from amdaie_flow.runtime.device_buffer import DeviceBuffer
    from amdaie_flow.runtime.program import Program, Result, load

    __version__: str

__all__ = [
    "DeviceBuffer",
    "Error",
    "LanguageModel",
    "Program",
    "Result",
    "__version__",
    "compile",
    "load",
    "ops",
]

# Imported on first use, so that `--help` loads no IREE and running a module loads no compiler.
_HOMES = {
    "DeviceBuffer": "amdaie_flow.runtime.device_buffer",
    "LanguageModel": "amdaie_flow.generation.language_model",
    "compile": "amdaie_flow.models",
    "Program": "amdaie_flow.runtime.program",
    "Result": "amdaie_flow.runtime.program",
    "load": "amdaie_flow.runtime.program",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("amdaie-flow")
    if name == "ops":
        return import_module("amdaie_flow.ops")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
