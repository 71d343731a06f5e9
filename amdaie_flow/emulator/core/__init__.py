"""Runs the LLVM IR of one core on the host, and models its cycles.

core = Core(target, tile, program, memories)
request = core.resume()   # Runs until the core needs the array.
...                       # Serve the request, waiting as long as it takes; resume again.
core.close()
"""

from amdaie_flow.emulator.core.request import CASCADE_BYTES, Request, RequestKind
from amdaie_flow.emulator.core.running import Core

__all__ = ["CASCADE_BYTES", "Core", "Request", "RequestKind"]
