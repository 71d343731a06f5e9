"""Compiles the corpus at two commits, and compares what reaches the device."""
