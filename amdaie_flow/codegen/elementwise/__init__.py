"""Elementwise tails, compiled op by op to vector code."""

from amdaie_flow.codegen.elementwise.loop import emit

__all__ = ["emit"]
