"""The dialects and passes are internal: reach them through `amdaie-opt`."""
