"""What `amdaie-opt` does: run the passes that a user names on the text that they give."""
