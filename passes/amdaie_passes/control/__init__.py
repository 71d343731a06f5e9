"""Turns transfers into instructions, in plain Python, for the passes and the runtime alike."""
