"""Brings each spelling of an append to a KV cache to one `tensor.insert_slice` on the whole cache.

A row-wise kernel can then write the new block in place.
"""
