"""Finds convolutions and pools by their indexing maps, and makes a kernel of each."""
