"""Compiles `aie.core` bodies to LLVM IR, and through Peano to machine code."""
