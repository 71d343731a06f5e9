"""Flows become nets, nets get paths, paths get channels, and packets get arbiters."""
