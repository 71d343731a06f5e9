"""Core IR, read into plain data."""
