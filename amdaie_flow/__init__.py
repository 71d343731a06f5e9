"""Compile MLIR models for AMD Ryzen AI NPUs, and run them."""
