"""The parts of `lower_to_aie.py`."""
