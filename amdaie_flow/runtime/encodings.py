"""These are the formats of `amdaie.host.encode`.

A function gets each source as an array of unsigned integers, in the shape of its memref, and then
the op's parameters. It gives the result's bytes.
"""

from collections.abc import Callable

from amdaie_flow.runtime.chain import Bytes
from amdaie_flow.runtime.weight_packing import pack_block_floats, pack_codes
from amdaie_passes.control.filters import pack_filters

ENCODINGS: dict[str, Callable[..., Bytes]] = {
    "bfp16": pack_block_floats,
    "codes": pack_codes,
    "filters": pack_filters,
}
