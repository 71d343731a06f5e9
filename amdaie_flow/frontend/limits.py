"""The largest inputs that we take. docs/models.md states them."""

MAX_FILE_BYTES = 16 << 30
MAX_NESTING = 200
"""This counts brackets of any kind."""
MAX_TENSOR_ELEMENTS = 1 << 40
