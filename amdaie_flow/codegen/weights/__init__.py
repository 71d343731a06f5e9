"""These modules emit the loops that read packed weights."""
