"""Turns random integers into the tables of a paged prefill, which most values would not do for."""

from collections.abc import Sequence

import numpy as np

from amdaie_flow.checking.comparison import Array
from amdaie_flow.runtime.signature import Signature


def with_page_tables(signature: Signature, limit: int, drawn: Sequence[Array]) -> list[Array]:
    """The integers were drawn from below `limit`."""
    arrays = [*drawn]
    for queries, codes, table, lengths, *starts in signature.paged_inputs:
        pages, page_size = drawn[codes].shape[:2]
        tokens = len(drawn[queries])
        # A longer prefix would hide the chunk's own keys.
        longest = min(drawn[table].shape[-1] * page_size, 2 * max(tokens, page_size))
        spread = np.arange(drawn[table].size, dtype=np.int32).reshape(drawn[table].shape)
        arrays[table] = (drawn[table] + spread) % max(pages, 1)
        arrays[lengths] = np.asarray((drawn[lengths] + 1) * longest // (limit + 1))
        for place in starts:
            inner = np.sort(drawn[place][: drawn[lengths].size - 1]) * tokens // limit
            arrays[place] = np.array([0, *inner, tokens], np.int32)
        if not starts:  # There is then one sequence, even if the model leaves their number open.
            arrays[table] = arrays[table][:1] if arrays[table].ndim == 2 else arrays[table]
            arrays[lengths] = arrays[lengths][:1] if arrays[lengths].ndim else arrays[lengths]
    for cache, first in signature.paged_scales:
        # Random bytes would be numbers of any size, so these get the signs and exponents of ±1.
        arrays[cache] = drawn[cache].copy()
        high_bytes = arrays[cache].view(np.uint8)[..., first + 1 :: 2]
        high_bytes[...] = high_bytes & 0x80 | 0x3F
    return arrays
