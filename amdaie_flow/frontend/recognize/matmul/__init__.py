"""Finds matmuls by their indexing maps, and makes a kernel of each with its epilogue."""
