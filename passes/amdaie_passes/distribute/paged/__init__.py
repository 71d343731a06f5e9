"""Chunked prefill over a paged, quantised cache, on the cores and cascades of attention."""
