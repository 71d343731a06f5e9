"""Writes LLVM IR that Peano's `llc` takes as it is, without `opt`."""
