"""Chooses the instruction set that a module's CPU part is compiled for."""

from llvmlite.binding import get_host_cpu_features

_LEVELS = {
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}
"""Each level adds these features to the one before. Every Ryzen AI has the last."""


def cpu_level() -> str:
    """Gives LLVM's name for the highest level that this machine has."""
    present, level = get_host_cpu_features(), "generic"
    for name, features in _LEVELS.items():
        if not all(map(present.get, features.split())):
            break
        level = name
    return level
