"""`Counters` can still be imported from where the first release had it."""

from amdaie_flow.counters import Counters

__all__ = ["Counters"]
