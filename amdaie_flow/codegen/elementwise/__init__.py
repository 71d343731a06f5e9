"""Compiles epilogues and row reductions to vector code, op by op."""
