"""Attention's cores run these besides the two matmuls: the online softmax, and unpacking."""
