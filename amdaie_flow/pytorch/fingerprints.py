"""Hashes a weight, without reading it again while it provably has not changed.

A tensor's version counter misses writes through `.data` and in inference mode. So the storage is
marked copy-on-write, which any write by PyTorch undoes; with no second owner, that copies nothing.
Storage that PyTorch does not own, such as a mapped file, cannot be marked and is read each time.
"""

from contextlib import suppress
from weakref import WeakKeyDictionary

import torch
import xxhash

from amdaie_flow.pytorch.tensors import bytes_of

_known: WeakKeyDictionary[torch.UntypedStorage, dict[object, int]] = WeakKeyDictionary()


def fingerprint(weight: torch.Tensor) -> int:
    views = _known.setdefault(weight.untyped_storage(), {})
    if not torch._C._is_cow_tensor(weight):
        views.clear()
    view = (weight.dtype, weight.storage_offset(), weight.shape, weight.stride())
    if view not in views:
        views[view] = xxhash.xxh3_128_intdigest(bytes_of(weight).data)
        with suppress(RuntimeError):
            torch._lazy_clone(weight.detach())
    return views[view]
