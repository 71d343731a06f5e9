"""Finds the kernels in a module. Each kind has one recogniser, listed in `pipeline`.

docs/rewrites.md gives the condition under which each rewrite holds.
"""
