"""Elementwise tails, compiled op by op to vector code. `loop.emit` is the way in."""
