"""Runs the bytes that an NPU would get."""
