"""Strided access patterns, and the symbolic arithmetic of their offsets and strides."""
