"""Peano (Xilinx/llvm-aie) turns core IR into machine code. Nothing here needs xDSL."""

from amdaie_flow.codegen.peano.search import find_peano, require_peano
from amdaie_flow.codegen.peano.toolchain import Peano

__all__ = ["Peano", "find_peano", "require_peano"]
