"""`amdaie-opt` runs the passes that a user names on the text that they give."""
