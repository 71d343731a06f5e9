"""Elementwise tails, compiled op by op to vector code."""
