"""Finds matmuls by weights that the model dequantises, and keeps those weights packed."""
