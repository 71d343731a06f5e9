"""Ops that are called on arrays, without a model to compile."""

from amdaie_flow.ops.interleaved import paged_cache
from amdaie_flow.ops.paged import paged_prefill

__all__ = ["paged_cache", "paged_prefill"]
