"""Core IR as host code, with checks and counters added."""
