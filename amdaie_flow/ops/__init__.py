"""Ops that are called on arrays, without a model to compile."""

from amdaie_flow.ops.paged import paged_prefill

__all__ = ["paged_prefill"]
