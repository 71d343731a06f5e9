"""IR to and from text, spelled as MLIR spells it."""

from amdaie_passes.text.parser import parse
from amdaie_passes.text.printer import to_text
from amdaie_passes.text.registry import context
from amdaie_passes.text.verifier import verify

__all__ = ["context", "parse", "to_text", "verify"]
