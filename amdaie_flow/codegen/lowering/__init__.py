"""Lowers the MLIR ops of a core's body, with a module for each family of ops."""
