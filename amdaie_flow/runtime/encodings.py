"""These are the formats of `amdaie.host.encode`.

A function gets each source as an array of unsigned integers, in the shape of its memref, and then
the op's parameters. It gives the result's bytes.
"""

from collections.abc import Callable

from amdaie_flow.runtime.chain import Bytes

ENCODINGS: dict[str, Callable[..., Bytes]] = {}
