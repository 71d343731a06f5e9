"""The compiler proper: dialects and passes. Internal: reach it through `amdaie-opt`."""
