"""Access patterns are strided, and their offsets and strides may be symbolic."""
