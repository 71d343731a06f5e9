"""Generates the GEMM microkernels: matmuls of blocked tiles, on the MAC intrinsics."""
