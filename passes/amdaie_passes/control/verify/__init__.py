"""Proves, from an instruction stream's waits alone, that it is safe whatever the timing.

A task counts as unfinished from its push until a wait has taken its token, or the token of a later
task on its channel. `Rule` lists what must hold.
"""

from amdaie_passes.control.verify.hazard import Hazard, Rule
from amdaie_passes.control.verify.verifier import Verifier

__all__ = ["Hazard", "Rule", "Verifier"]
