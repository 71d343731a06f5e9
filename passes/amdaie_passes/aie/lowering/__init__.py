"""These are the parts of `lower_to_aie.py`."""
