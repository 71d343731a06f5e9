"""From transfers to instructions, in plain Python, for the passes and the runtime alike."""
