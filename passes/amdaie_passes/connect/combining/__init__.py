"""The parts of `combine.py`: what each connection carries, and what each core does with it."""
